import { expect, test } from "vitest";
import { Http } from "../http/http.ts";
import { settingsFrom } from "../options.ts";
import { targetOf } from "./target.ts";

test.each([
  ["https://a.test", "a.test:50051", "a.test:50051", "tls", true],
  ["https://a.test", "A.test:80", "a.test:80", "tls", true],
  ["https://a.test", "grpc://a.test:50051", "a.test:50051", "tls", true],
  ["https://a.test", "https://a.test/", "a.test:443", "tls", true],
  ["https://a.test", "b.test:50051", "b.test:50051", "tls", false],
  ["https://a.test", "http://a.test:50051/", "a.test:50051", "plaintext", false],
  ["http://a.test", "a.test:50051", "a.test:50051", "plaintext,tls", true],
  ["http://a.test", "a.test:443", "a.test:443", "tls", true],
  ["http://a.test", "grpcs://a.test:50051", "a.test:50051", "tls", true],
  ["http://a.test", "b.test:50051", "b.test:50051", "plaintext,tls", false],
  ["https://[::1]:8443", "[::1]:50051", "[::1]:50051", "plaintext,tls", true],
])("from %s, %s is %s over %s (credentials: %s)", (home, url, ...expected) => {
  const http = new Http(settingsFrom({}), [home]);
  const { address, securities, origin } = targetOf(url, new URL(home), http);
  expect([address, securities.join(), origin !== undefined]).toEqual(expected);
});

test("a host that is trusted under https is not called in plaintext, wherever its card was", () => {
  const http = new Http(settingsFrom({}), ["https://a.test"]);
  expect(targetOf("a.test:50051", new URL("http://b.test"), http).securities).toEqual(["tls"]);
});

test.each([
  // A card that was redirected to has no say over the ports of a trusted host.
  ["https://b.test", ["https://a.test"], "a.test:50051", "tls", undefined],
  ["https://a.test:8443", ["https://a.test"], "a.test:50051", "tls", undefined],
  ["https://a.test", ["https://a.test", "https://b.test"], "b.test:50051", "tls", undefined],
  ["https://a.test", ["https://a.test", "https://b.test"], "b.test:443", "tls", "https://b.test"],
  [
    "https://a.test",
    ["https://a.test", "http://a.test:8080"],
    "http://a.test:50051",
    "plaintext",
    undefined,
  ],
  [
    "https://a.test",
    ["https://a.test", "https://a.test:50051"],
    "a.test:50051",
    "tls",
    "https://a.test:50051",
  ],
  [
    "https://a.test",
    ["https://a.test", "http://a.test:50051"],
    "http://a.test:50051",
    "plaintext",
    "http://a.test:50051",
  ],
])("from %s, trusting %j, %s is called over %s as %s", (home, trusted, url, ...expected) => {
  const { securities, origin } = targetOf(url, new URL(home), new Http(settingsFrom({}), trusted));
  expect([securities.join(), origin?.origin]).toEqual(expected);
});
