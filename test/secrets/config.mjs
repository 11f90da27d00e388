/** A server that is handed secrets, and whose own code is careless with them when it fails. */

import { apiKeys, defineAgent, jwt } from "longhaul";

const { apiKey, remoteToken, remoteKey, issuer, remote } = JSON.parse(process.env.PLANTED);

/** As an HTTP client throws it, with the request hung on it. */
const clientError = (message, secret) =>
  Object.assign(new Error(message), { config: { headers: { authorization: secret } } });

const agent = defineAgent({
  name: "careless",
  description: "Quotes its secrets in its errors",
  async run(task) {
    const { credential, message } = await task.authorize("crm", "Log in");
    const secret = credential?.reveal() ?? message.text;
    await task.progress(`Using ${secret}`);
    await task.step("keep", () => credential ?? message);
    const call = () => Promise.reject(clientError(`401 for ${secret}`, secret));
    await task.step("call", call, { retry: { attempts: 2, delay: 1 } }).catch(() => {});

    const targets = [
      "token",
      "headers",
      "broken",
      "mistyped",
      "failing",
      `${remote}/url?key=${remoteKey}`,
    ];
    const hop = { message: "go", policy: { escalate: false, connectTries: 1, retries: 0 } };
    const hops = targets.map((to, index) => task.delegate(`hop ${index}`, { to, ...hop }));
    const errors = (await Promise.allSettled(hops)).map(({ reason }) => reason.message);
    await task.artifact("errors", errors.join("\n"));
    if (credential) throw clientError(`Gave up on ${secret}`, secret);
    task.fail(`Gave up on ${secret}`);
  },
});

export default {
  agents: [agent],
  grpcPort: 0,
  log: "debug",
  webhooks: { allow: ["127.0.0.1"], retry: { delay: 10, maxDelay: 10, for: 50 } },
  authenticate: [
    apiKeys({ keys: [{ id: "ann", key: apiKey }] }),
    jwt({ issuer, audience: "agents" }),
    ({ headers: { cookie } }) => {
      if (cookie) throw clientError(`No session ${cookie.split("=")[1]}`, cookie);
    },
  ],
  remotes: {
    token: { url: `${remote}/token`, credentials: remoteToken },
    headers: { url: `${remote}/headers`, credentials: { "x-api-key": remoteKey } },
    failing: { url: `${remote}/failing`, credentials: remoteToken },
    mistyped: { url: `${remote}/mistyped`, credentials: `${remoteToken}\nrest` },
    broken: {
      url: `${remote}/broken`,
      credentials: () => Promise.reject(clientError("The vault is down", remoteToken)),
    },
  },
};
