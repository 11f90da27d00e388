import { onTestFinished } from "vitest";
import { KEY_SETTING, Vault } from "../../src/tasks/vault.ts";
import { TEST_SECRET } from "./stores.ts";

/** By key setting. Deriving keys is slow on purpose, and would be a third of a short test. */
const opened = new Map();
/** The key settings that no running test has. No two stores of one test share their keys. */
const spare = [];

/** The store's vault under `TEST_SECRET`. Undefined if it got its key elsewhere. */
export async function testVault(store) {
  const found = await store.settings.get(KEY_SETTING);
  if (found) return opened.get(found);

  const offered = spare.pop() ?? (await newKey());
  onTestFinished(() => void spare.push(offered));
  return opened.get(await store.settings.setOnce(KEY_SETTING, offered));
}

async function newKey() {
  let key;
  const settings = { get: () => undefined, setOnce: (_, value) => (key = value) };
  const vault = await Vault.open({ settings }, TEST_SECRET);
  opened.set(key, vault);
  return key;
}
