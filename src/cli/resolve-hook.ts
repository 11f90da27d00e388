import type { ResolveHook } from "node:module";

/** A module hook: wherever `longhaul` is imported from, it is this package. */
export const resolve: ResolveHook = (specifier, context, next) =>
  next(
    specifier,
    /^longhaul(\/|$)/.test(specifier) ? { ...context, parentURL: import.meta.url } : context,
  );
