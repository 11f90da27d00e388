import { expect, test } from "vitest";
import { apiKeys } from "../../src/server/auth/index.ts";
import { asks } from "../operator/scene.ts";
import { userMessage, Wire } from "../support/wire.ts";
import { sharedBrowser, showsState, startDashboard } from "./browser.ts";

const open = sharedBrowser();

test("callers of one id are told apart by tenant, and a tenant that was only named is marked", async () => {
  const keys = [
    { id: "billing", tenant: "north", key: "the key of the north" },
    { id: "billing", key: "the key of no tenant" },
  ];
  const { server } = await startDashboard(asks, { authenticate: apiKeys({ keys }) });
  const [north, other] = keys.map(({ key }) => new Wire(server.url, { "x-api-key": key }));
  const vouched = await north.send("go");
  const named = await other.rpc("SendMessage", { tenant: "south", message: userMessage("go") });

  const factsOf = async ({ id }) => {
    const page = await open(server, `tasks/${id}`);
    await showsState(page, "Needs input");
    return page.locator(".facts > div").allTextContents();
  };
  expect(await factsOf(vouched)).toEqual(
    expect.arrayContaining(["Authenticated byapiKey", "Tenantnorth"]),
  );
  expect(await factsOf(named.task)).toContain("Unverified tenantsouth");

  for (const view of ["", "inbox"]) {
    const page = await open(server, view);
    await expect.poll(() => page.getByText("billing").count()).toBe(2);
    expect(await page.getByText("billing of").allTextContents()).toEqual([
      expect.stringContaining("billing of north"),
    ]);
  }
});
