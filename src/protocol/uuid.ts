const UUID: RegExp = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;

/** Only such a messageId can be taken to be used once: many clients hard-code theirs. */
export function isUuid(id: string): boolean {
  return UUID.test(id);
}
