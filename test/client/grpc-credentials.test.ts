import { createServer } from "node:http";
import { connect } from "longhaul/client";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { startServer } from "../support/server.ts";

test("a card from an origin that is not trusted draws no credentials to its gRPC port", async () => {
  const authenticate = ({ headers }) => ({ id: headers.authorization ?? "nobody" });
  const { server } = await startServer((task) => task.caller.id, { grpcPort: 0, authenticate });
  const front = await listen(
    createServer(({ url }, response) =>
      response.writeHead(302, { location: server.url + url }).end(),
    ),
  );
  const call = async (trustedOrigins) => {
    const agent = await connect(front.url, { binding: "GRPC", credentials: "key", trustedOrigins });
    return [(await (await agent.send("go")).result()).text, agent.warnings.length];
  };

  expect(await call([])).toEqual(["nobody", 1]);
  expect(await call([server.url])).toEqual(["Bearer key", 0]);
  expect(await call([`127.0.0.1:${server.grpcPort}`])).toEqual(["Bearer key", 0]);
});
