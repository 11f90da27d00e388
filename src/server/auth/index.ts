export { type ApiKey, type ApiKeysOptions, apiKeys } from "./api-keys.ts";
export { type JwtOptions, jwt } from "./jwt.ts";
export type { CallerLimits, CardKey, ExtendCard } from "./options.ts";
export type { Policy, PolicyRequest } from "./policy.ts";
export {
  type Authenticate,
  type CustomSchemeOptions,
  customScheme,
  type Identity,
  type Scheme,
} from "./scheme.ts";
