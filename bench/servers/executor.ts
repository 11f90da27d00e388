import { fromExecutor } from "longhaul/sdk";
import { card, executor } from "./sdk-executor.ts";

// This package has its own copy of the SDK, whose classes the compiler takes for other types.
export default fromExecutor(executor as unknown as Parameters<typeof fromExecutor>[0], card);
