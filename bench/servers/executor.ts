import { fromExecutor } from "longhaul/sdk";
import { card, executor } from "./sdk-executor.ts";

export default fromExecutor(executor, card);
