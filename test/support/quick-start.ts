/**
 * Flags for Node. Version 20 spends a fifth of a start on optimising its own module loader. This
 * makes it wait for code that is hotter. Later versions do not have the flag.
 */
export const QUICK_START = process.version.startsWith("v20.") ? ["--interrupt-budget=2000000"] : [];
