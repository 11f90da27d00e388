import { expect, test } from "vitest";
import { apiKeys } from "../../src/server/auth/index.ts";
import { userMessage, Wire } from "../support/wire.ts";
import { sharedBrowser, showsState, startDashboard } from "./browser.ts";

const open = sharedBrowser();

test("callers of one id are told apart by tenant, and a tenant that was only named is marked", async () => {
  const keys = [
    { id: "billing", tenant: "north", key: "the key of the north" },
    { id: "billing", key: "the key of no tenant" },
  ];
  const { server } = await startDashboard(() => "done", { authenticate: apiKeys({ keys }) });
  const [north, other] = keys.map(({ key }) => new Wire(server.url, { "x-api-key": key }));
  const vouched = await north.send("go");
  const named = await other.rpc("SendMessage", { tenant: "south", message: userMessage("go") });

  const factsOf = async ({ id }) => {
    const page = await open(server, `tasks/${id}`);
    await showsState(page, "Completed");
    return page.locator(".facts > div").allTextContents();
  };
  expect(await factsOf(vouched)).toEqual(
    expect.arrayContaining(["Authenticated byapiKey", "Tenantnorth"]),
  );
  expect(await factsOf(named.task)).toContain("Unverified tenantsouth");

  const list = await open(server, "");
  await expect.poll(() => list.locator(".task-list li").count()).toBe(2);
  expect(await list.getByText("billing of north").count()).toBe(1);
});
