import { defineConfig, jwt } from "longhaul";
import { AUDIENCE } from "./work.ts";

const issuer: string = process.env.ISSUER as string;

export default defineConfig({ authenticate: jwt({ issuer, audience: AUDIENCE, jwksUrl: issuer }) });
