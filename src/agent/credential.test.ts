import { expect, test } from "vitest";
import { Keyring } from "./credential.ts";

test.each([
  's3 cr+t/"x"==',
  "s3%20cr%2Bt%2F%22x%22%3D%3D",
  "s3+cr%2Bt%2F%22x%22%3D%3D",
  's3 cr+t/\\"x\\"==',
])("a credential is masked when it is written as %j", (written) => {
  const keyring = new Keyring();
  keyring.add("bank", "credential", 's3 cr+t/"x"==', undefined as never);
  expect(keyring.mask(`key=${written}&page=2`)).toBe("key=[redacted]&page=2");
});
