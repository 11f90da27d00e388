import { QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { isPassing, ROOT, statusOf } from "./live/http.ts";
import { LoginGate } from "./pages/login.tsx";
import { Shell } from "./shell.tsx";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/content.css";
import "./styles/task.css";
import "./styles/inspector.css";
import "./styles/pages.css";

const client: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      if (statusOf(error) !== 401 || queryKey[0] === "session") return;
      void client.invalidateQueries({ queryKey: ["session"] });
    },
  }),
  defaultOptions: {
    // The server is often on this very machine, so being offline is no reason not to ask.
    mutations: { networkMode: "always" },
    queries: {
      networkMode: "always",
      retry: (_, error) => isPassing(error),
      retryDelay: 1000,
      refetchOnWindowFocus: false,
      // For what changes with time alone, such as a wait that becomes stuck.
      refetchInterval: 30_000,
    },
  },
});

createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={client}>
    <Router base={ROOT}>
      <LoginGate>{(session) => <Shell {...session} />}</LoginGate>
    </Router>
  </QueryClientProvider>,
);
