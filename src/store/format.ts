import { LonghaulError } from "../protocol/errors.ts";

export function refuseNewerFormat(store: string, format: number, latest: number): void {
  if (format <= latest) return;
  const formats = `format ${format}; this one reads up to ${latest}`;
  throw new LonghaulError("NEWER_STORE", `${store} is from a newer Longhaul (${formats})`, {
    hint: "Upgrade Longhaul",
  });
}
