/** Yes or no, as a variable says it. Undefined for any other text. */
export function readSwitch(text: string): boolean | undefined {
  if (/^\s*(1|true|yes|on)\s*$/i.test(text)) return true;
  if (/^\s*(0|false|no|off)\s*$/i.test(text)) return false;
  return undefined;
}
