import { z } from "zod";
import { read, requiredId } from "../../protocol/spelling.ts";
import type { Desk } from "../operator/desk.ts";
import type { Router } from "../operator/routes.ts";
import type { Connect, ConnectionList, Follow } from "./api.ts";
import type { Inspector } from "./inspector.ts";

const connect: z.ZodType<Connect> = z
  .object({
    headers: z
      .record(
        z.string().regex(/^[\w-]+$/),
        z.string().regex(/^[ -~]*$/, "Use plain ASCII on one line"),
      )
      .optional(),
  })
  .and(
    z.union(
      [z.object({ url: z.string().max(8192) }), z.object({ name: z.string() })],
      "Give a url",
    ),
  );
const follow: z.ZodType<Follow> = z.object({ taskId: requiredId });
const paging: z.ZodType<{ cursor?: string }> = z.object({ cursor: z.string().optional() });

export function routeInspector(
  { route, body, actor }: Router,
  inspector: Inspector,
  { actions, catalogue }: Desk,
): void {
  route("GET", "/connections", (): ConnectionList => ({ connections: inspector.list() }));
  route("POST", "/connections", (request) => inspector.connect(body(connect, request)));
  route("GET", "/connections/:id/wire", ({ params }) => inspector.wire(params.id));
  route("GET", "/connections/:id/tasks", ({ params, query }) =>
    inspector.tasks(params.id, read(paging, query).cursor),
  );
  route("GET", "/tasks/:id/held", async ({ params }) =>
    inspector.held(await catalogue.find(params.id)),
  );
  route("POST", "/connections/:id/follow", async (request, reply) => {
    const { id } = request.params;
    const found = await inspector.following(id, body(follow, request).taskId);
    return "message" in found
      ? actions.send(actor(request, reply), id, found.message, found.metadata)
      : { taskId: found.id, generation: found.generation };
  });
}
