import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { ERROR_MAPPINGS, ProtocolError } from "../../protocol/errors.ts";
import { read } from "../../protocol/spelling.ts";
import type { TaskRow } from "../../store/rows.ts";
import type { FlaggedRow } from "../../store/survey.ts";
import type { Envelope } from "../http/binding.ts";
import { readBody } from "../http/body.ts";
import type { Site } from "../http/routes.ts";
import { routeInspector } from "../inspector/routes.ts";
import { notAnOperator } from "./access.ts";
import type { Actor } from "./actions.ts";
import type { AgentList, Refusal, Session, TaskDetail } from "./api.ts";
import type { Desk } from "./desk.ts";
import { readOverview } from "./overview.ts";
import { DASHBOARD_PATH, routePage } from "./page.ts";
import * as requests from "./requests.ts";
import { readTree } from "./tree.ts";

type Request = FastifyRequest<{ Params: { id: string } }>;

/** Adds a route whose result is sent as JSON, with its links signed. */
type Route = (
  method: "GET" | "POST",
  url: string,
  answer: (request: Request, reply: FastifyReply) => unknown,
) => void;

/** What a part of the API needs to add its routes behind the login. */
export interface Router {
  route: Route;
  body<T>(schema: z.ZodType<T>, request: FastifyRequest): T;
  actor(request: FastifyRequest, reply: FastifyReply): Actor;
}

const API_PATH: string = `${DASHBOARD_PATH}/api`;

const ENVELOPE: Envelope = {
  contentType: "application/json",
  prefix: "",
  suffix: "",
  error({ code, message, hint, field }) {
    const isConflict = code === "UNSUPPORTED_OPERATION" || code === "TASK_NOT_CANCELABLE";
    const refusal: Refusal = { error: { code, message, hint, field } };
    return { status: isConflict ? 409 : ERROR_MAPPINGS[code].http, json: JSON.stringify(refusal) };
  },
};

/** The page, its API and the metrics. */
export function routeOperators(site: Site, desk: Desk): void {
  const { app, gate, exchange } = site;
  routePage(app);
  app.addHook("preClose", async () => desk.changes.close());

  app.register(async (scope) => {
    scope.setErrorHandler((error, _request, reply) => exchange.refuse(error, ENVELOPE, reply));
    scope.register(async (api) => routeApi(api, site, desk), { prefix: API_PATH });

    // A scraper with the token may come by any host name.
    scope.get("/metrics", async ({ raw }, reply) => {
      if (desk.access.identify(raw.headers) === undefined) {
        if (gate.isExposed(raw)) throw notAnOperator();
        gate.admit(raw);
      }
      const { type, text } = await desk.metrics.scrape(desk.catalogue.norms);
      return reply.type(type).send(text);
    });
  });
}

function routeApi(api: FastifyInstance, { gate }: Site, desk: Desk): void {
  const { access, catalogue, dossiers, actions, inspector } = desk;
  const { core } = desk.runtime;
  const present = ({ raw }: FastifyRequest, json: string): string =>
    core.files.links.present(json, gate.baseUrl(raw));
  const operatorOf = (request: FastifyRequest): string => request.getDecorator<string>("operator");
  const session = (operator: string): Session => ({
    operator,
    now: core.clock.now(),
    hasInspector: inspector !== undefined,
  });
  const actor: Router["actor"] = (request, reply) => actorOf(operatorOf(request), reply);
  const taskOf = ({ params }: Request): Promise<FlaggedRow> => catalogue.find(params.id);
  const body = <T>(schema: z.ZodType<T>, request: FastifyRequest): T =>
    read(schema, readBody(request, core.limits) ?? {});

  const route: Route = (method, url, answer) => {
    api.route<{ Params: { id: string } }>({
      method,
      url,
      handler: async (request, reply) =>
        reply
          .type(ENVELOPE.contentType)
          .send(present(request, JSON.stringify(await answer(request, reply)))),
    });
  };
  const action = <T>(
    name: string,
    schema: z.ZodType<T>,
    act: (actor: Actor, task: TaskRow, fields: T) => unknown,
  ): void =>
    route("POST", `/tasks/:id/${name}`, async (request, reply) =>
      act(actor(request, reply), await taskOf(request), body(schema, request)),
    );

  // Before the body is read, and for every route here, so that none can be left open.
  api.decorateRequest("operator", "");
  api.addHook("onRequest", async (request, reply) => {
    reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
    if (request.routeOptions.url !== `${API_PATH}/login`) {
      const operator = access.identify(request.headers);
      if (operator === undefined) throw notAnOperator();
      request.setDecorator("operator", operator);
    }
    gate.admit(request.raw);
  });
  for (const url of ["/", "/*"]) api.all(url, unknownPath);

  api.post("/login", { bodyLimit: 4096 }, async (request, reply) => {
    const { token, name } = body(requests.login, request);
    const login = access.logIn(token, name, request.headers.origin?.startsWith("https:") === true);
    reply.header("set-cookie", login.cookie);
    return session(login.name);
  });
  route("POST", "/logout", (_request, reply) => {
    reply.header("set-cookie", access.logOut());
    return {};
  });
  route("GET", "/session", (request) => session(operatorOf(request)));

  route("GET", "/agents", (): AgentList => ({ agents: desk.agents() }));
  route("GET", "/tasks", ({ query }) => catalogue.list(read(requests.listRequest, query)));
  route("GET", "/counts", ({ query }) => catalogue.counts(read(requests.listRequest, query)));
  route("GET", "/inbox", ({ query }) => catalogue.inbox(read(requests.listRequest, query)));
  route("GET", "/overview", ({ query }) =>
    readOverview(core, read(requests.overviewRequest, query)),
  );
  api.get("/changes", (_request, reply) => desk.changes.add(reply.hijack().raw));

  route("GET", "/tasks/:id", async (request): Promise<TaskDetail> => {
    const task = await taskOf(request);
    const { artifacts } = read(requests.detailRequest, request.query);
    return { ...(await dossiers.detail(task, artifacts)), isInspected: inspector?.shows(task) };
  });
  route("GET", "/tasks/:id/events", async (request) =>
    dossiers.events(await taskOf(request), read(requests.eventsRequest, request.query).after),
  );
  route("GET", "/tasks/:id/tree", async (request) => readTree(core, await taskOf(request)));
  api.get("/tasks/:id/export", async (request: Request, reply) => {
    const task = await taskOf(request);
    const pieces = Readable.from(dossiers.export(task)).map((json: string) =>
      present(request, json),
    );
    return reply
      .type(ENVELOPE.contentType)
      .header("content-disposition", `attachment; filename="task-${task.id}.json"`)
      .send(pieces);
  });

  route("POST", "/agents/:id/messages", (request, reply) =>
    actions.send(actor(request, reply), request.params.id, body(requests.sendAction, request)),
  );
  action("answer", requests.answerAction, (...args) => actions.answer(...args));
  action("credential", requests.credentialAction, (...args) => actions.credential(...args));
  action("cancel", requests.cancelAction, (...args) => actions.cancel(...args));
  action("retry", requests.retryAction, (...args) => actions.retry(...args));
  action("redrive", requests.redriveAction, (...args) => actions.redrive(...args));
  if (inspector) routeInspector({ route, body, actor }, inspector, desk);
}

function actorOf(name: string, { raw }: FastifyReply): Actor {
  return {
    name,
    onClose: (callback) => (raw.destroyed ? callback() : raw.once("close", callback)),
  };
}

function unknownPath({ method }: FastifyRequest): never {
  throw new ProtocolError(
    "METHOD_NOT_FOUND",
    `The operator API has nothing to ${method} at this path`,
  );
}
