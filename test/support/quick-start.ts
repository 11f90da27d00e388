/**
 * Flags for a server's process. Node 20 spends a sixth of its start on optimising the module loader,
 * and this makes it wait for hotter code. It slows a short command, and later versions lack it.
 */
export const QUICK_START = process.version.startsWith("v20.") ? ["--interrupt-budget=2000000"] : [];
