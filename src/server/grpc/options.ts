import { z } from "zod";

export interface GrpcOptions {
  /** Serves gRPC too, on this port of `host`; 0 picks a free one. */
  grpcPort?: number;
  /** The `host:port` that gRPC callers use, where that is not the one the server listens on. */
  grpcAddress?: string;
  /** A certificate chain and its key, as PEM. Without them the gRPC port is plaintext. */
  grpcTls?: { cert: string | Uint8Array; key: string | Uint8Array };
}

const pem: z.ZodType<string | Uint8Array> = z
  .union([z.string(), z.instanceof(Uint8Array)], "Use the contents of a PEM file")
  .refine((contents) => contents.length > 0, "It is empty");

export const port: z.ZodInt = z.int("Use a whole number from 0 to 65535").min(0).max(65535);

export const grpcOptions: { [Name in keyof GrpcOptions]-?: z.ZodType<GrpcOptions[Name]> } = {
  grpcPort: port.optional(),
  grpcAddress: z
    .string()
    .trim()
    .refine(
      (address) => /^[^/@?#]+:\d+$/.test(address) && URL.canParse(`http://${address}`),
      "Use a host and a port with no scheme, such as agents.example.com:443",
    )
    .optional(),
  grpcTls: z.strictObject({ cert: pem, key: pem }).optional(),
};
