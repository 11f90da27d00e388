import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  // The server gives the page a <base>, so that it works under any path.
  base: "./",
  plugins: [react()],
  build: {
    outDir: "../dist/dashboard",
    emptyOutDir: true,
    // The page's security policy refuses `data:` addresses.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    // The protocol's modules define zod schemas that the page never uses. This leaves zod out.
    rolldownOptions: { treeshake: { manualPureFunctions: ["z", "identifier", "spelled"] } },
  },
});
