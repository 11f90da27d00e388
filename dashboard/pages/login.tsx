import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import type { Login, Session } from "../../src/server/operator/api.ts";
import { textIn } from "../forms/message-fields.tsx";
import icon from "../icon.svg";
import { useFormAction } from "../live/actions.ts";
import { get, post, statusOf } from "../live/http.ts";
import { Loading, Problem } from "../ui/notices.tsx";
import { ClockSkew } from "../ui/time.tsx";

function tokenIn(link: string): string | null {
  return new URLSearchParams(link.split("#")[1]).get("token");
}

/** Takes the token out of a login link, so that it stays in no history and no copied address. */
function takeToken(): string | null {
  const token = tokenIn(location.href);
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token;
}

export type LoggedIn = Omit<Session, "now">;

async function readSession(): Promise<(LoggedIn & { skew: number }) | null> {
  try {
    const { now, ...session } = await get<Session>("session");
    // To the second, so that the delay of each reply does not count as a change.
    return { ...session, skew: Math.round((now - Date.now()) / 1000) * 1000 };
  } catch (error) {
    if (statusOf(error) === 401) return null;
    throw error;
  }
}

export function LoginGate({ children }: { children(session: LoggedIn): ReactNode }): ReactNode {
  const client = useQueryClient();
  const session = useQuery({ queryKey: ["session"], queryFn: readSession });
  const { mutate, isPending, error } = useMutation({
    mutationFn: (login: Login) => post<Session>("login", login),
    // A reset, because a read that began before the login must not be the last word.
    onSuccess: () => client.resetQueries({ queryKey: ["session"] }),
  });

  useEffect(() => {
    const followLink = (): void => {
      const token = takeToken();
      if (token) mutate({ token });
    };
    followLink();
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, [mutate]);

  if (session.data) {
    return <ClockSkew value={session.data.skew}>{children(session.data)}</ClockSkew>;
  }
  return (
    <main className="login">
      <h1 className="brand">
        <img src={icon} alt="" /> Longhaul
      </h1>
      {session.data === undefined ? (
        session.failureReason ? (
          <Problem error={session.failureReason} />
        ) : (
          <Loading />
        )
      ) : (
        <form
          className="panel stack"
          onSubmit={(event) => {
            event.preventDefault();
            const form = new FormData(event.currentTarget);
            const typed = textIn(form, "token");
            mutate({ token: tokenIn(typed) ?? typed, name: textIn(form, "name") || undefined });
          }}
        >
          <p>Open the link that the server printed when it started, or give its token here.</p>
          <label className="field">
            <span>Operator token</span>
            <input name="token" type="password" autoComplete="current-password" required />
          </label>
          <label className="field">
            <span>
              Your name <small>optional; recorded with what you do</small>
            </span>
            <input name="name" autoComplete="username" />
          </label>
          <Problem error={error} />
          <button type="submit" className="primary" disabled={isPending}>
            Log in
          </button>
        </form>
      )}
    </main>
  );
}

export function Logout({ operator }: { operator: string }): ReactNode {
  // Loading the page afresh forgets all that it had read.
  const { onSubmit } = useFormAction(() => post("logout").then(() => location.reload()));
  return (
    <form onSubmit={onSubmit}>
      <button type="submit" className="quiet" title={`Logged in as ${operator}`}>
        Log out
      </button>
    </form>
  );
}
