import type { Agent } from "../agent/define.ts";
import { AgentError } from "../agent/errors.ts";
import { fileReader, type Input, toInput } from "../agent/input.ts";
import { addressLabel, type RemoteOptions } from "../delegation/remotes.ts";
import { agentPath } from "../server/card.ts";
import { intercept, onTurn } from "./interception.ts";

/** A stand-in that refuses every connection. */
export const down: unique symbol = Symbol("down");

/** What answers in place of a delegate: a whole agent, its `run` alone, a fixed text, or `down`. */
export type StandIn = Agent | Agent["run"] | string | typeof down;

interface Place {
  /** Its name on the stand-ins' server: a URL could not be one. */
  name: string;
  standIn: StandIn;
  isDown: boolean;
  /** The first message of each task that it was given. */
  inputs: Map<string, Input>;
}

/** The agents that take the place of delegates. No delegation gets past them. */
export class StandIns {
  /** A delegation that had no stand-in. The agent may have caught the error, and the test must not miss it. */
  missing: AgentError | undefined;
  readonly #places: Map<string, Place>;

  constructor(delegates: Readonly<Record<string, StandIn>>) {
    this.#places = new Map(
      Object.entries(delegates).map(([to, standIn], index) => [
        keyOf(to),
        { name: `stand-in-${index}`, standIn, isDown: standIn === down, inputs: new Map() },
      ]),
    );
  }

  agents(): Agent[] {
    return [...this.#places].map(([to, { name, standIn, inputs }]) => {
      const agent: Agent =
        typeof standIn === "object"
          ? standIn
          : {
              name,
              description: `Stands in for ${to}`,
              run: typeof standIn === "function" ? standIn : () => standIn,
            };
      return this.confine({
        ...agent,
        name,
        engine: onTurn(agent, ({ task }, { input }, { files }) =>
          inputs.set(task.id, toInput(input, fileReader(files))),
        ),
        run(task) {
          inputs.set(task.id, task.input);
          return agent.run(task);
        },
      });
    });
  }

  /** Each stand-in as a named remote, served below `baseUrl`. */
  remotes(baseUrl: string, send: typeof fetch): Record<string, RemoteOptions> {
    const remotes = [...this.#places].map(([to, place]): [string, RemoteOptions] => [
      to,
      {
        url: baseUrl + agentPath(place.name),
        fetch: (url, init) => (place.isDown ? Promise.reject(refused(to)) : send(url, init)),
      },
    ]);
    return Object.fromEntries(remotes);
  }

  /** The same agent, able to delegate to stand-ins only. */
  confine(agent: Agent): Agent {
    const redirect = (options: unknown): unknown => {
      const { to } = Object(options);
      // The runtime has its own words for options that are not valid.
      if (![to].flat().every((each) => typeof each === "string")) return options;
      return { ...Object(options), to: [to].flat().map((each) => this.#require(each)) };
    };

    return {
      ...agent,
      run: (task) =>
        agent.run(
          intercept(task, (operation, args, proceed) =>
            operation === "delegate" ? proceed(args[0], redirect(args[1])) : proceed(...args),
          ),
        ),
    };
  }

  placeOf(to: string): Place {
    const place = this.#places.get(keyOf(to));
    if (place) return place;

    const known = [...this.#places.keys()].join(", ") || "none";
    throw new AgentError(
      "NO_STAND_IN",
      `There is no stand-in for the delegate "${keyOf(to)}"`,
      `Add it to the option delegates, which has: ${known}`,
    );
  }

  #require(to: string): string {
    try {
      this.placeOf(to);
      return keyOf(to);
    } catch (error) {
      if (error instanceof AgentError) this.missing ??= error;
      throw error;
    }
  }
}

/** A name as it is; a URL as the runtime shows it, so that any spelling of it finds its stand-in. */
function keyOf(to: string): string {
  return addressLabel(to) ?? to.trim();
}

/** As `fetch` says it. */
function refused(to: string): Error {
  const cause = { code: "ECONNREFUSED", syscall: "connect", message: `${to} is down` };
  return new TypeError("fetch failed", { cause });
}
