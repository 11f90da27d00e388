import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  base: "/dashboard/",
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
