import { isSpanContextValid, trace } from "@opentelemetry/api";
import { LonghaulError } from "../protocol/errors.ts";

/** A collector that is down must not hold up a shutdown. */
const FLUSH_MS: number = 2000;

/**
 * Exports spans if the standard `OTEL_*` variables ask for it and the application has not set up
 * OpenTelemetry itself. Gives the function that flushes them.
 */
export async function startTelemetry(env: NodeJS.ProcessEnv): Promise<() => Promise<void>> {
  const hasEndpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT;
  const exporter = env.OTEL_TRACES_EXPORTER?.trim() || (hasEndpoint ? "otlp" : "none");
  const hasSdk = isSpanContextValid(
    trace.getTracer("longhaul").startSpan("probe", { root: true }).spanContext(),
  );
  if (exporter === "none" || env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || hasSdk)
    return async () => {};

  const protocol =
    env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || "http/protobuf";
  if (
    !["console", "otlp"].includes(exporter) ||
    !["http/protobuf", "http/json"].includes(protocol)
  ) {
    throw new LonghaulError(
      "INVALID_OPTION",
      `Spans cannot be exported to "${exporter}" by "${protocol}"`,
      {
        hint: "Use otlp with http/protobuf or http/json, or register your own OpenTelemetry SDK first",
      },
    );
  }

  const sdk = await import("@opentelemetry/sdk-trace-node");
  const { defaultResource, detectResources, envDetector, resourceFromAttributes } = await import(
    "@opentelemetry/resources"
  );
  const { OTLPTraceExporter } = await (protocol === "http/json"
    ? import("@opentelemetry/exporter-trace-otlp-http")
    : import("@opentelemetry/exporter-trace-otlp-proto"));

  const provider = new sdk.NodeTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "longhaul" }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [
      new sdk.BatchSpanProcessor(
        exporter === "console" ? new sdk.ConsoleSpanExporter() : new OTLPTraceExporter(),
      ),
    ],
    forceFlushTimeoutMillis: FLUSH_MS,
  });
  provider.register();
  return () => provider.forceFlush().catch(() => {});
}
