import { type ReactNode, useState } from "react";
import { LonghaulError } from "../../src/protocol/errors.ts";
import type { Connect, Connection } from "../../src/server/inspector/api.ts";
import { textIn } from "../forms/message-fields.tsx";
import { useFormAction } from "../live/actions.ts";
import { post } from "../live/http.ts";
import { Problem } from "../ui/notices.tsx";

interface Scheme {
  /** Each field's label, and its first value if it is no secret. */
  fields: Record<string, string | undefined>;
  headers(...values: string[]): Record<string, string>;
}

const SCHEMES: Readonly<Record<string, Scheme>> = {
  None: { fields: {}, headers: () => ({}) },
  "Bearer token": {
    fields: { Token: undefined },
    headers: (token = "") => ({ authorization: `Bearer ${token.replace(/^bearer\s+/i, "")}` }),
  },
  Basic: {
    fields: { User: "", Password: undefined },
    headers(user, password) {
      const bytes = new TextEncoder().encode(`${user}:${password}`);
      return { authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
    },
  },
  "API key": {
    fields: { Header: "X-API-Key", Key: undefined },
    headers: (name = "", key = "") => ({ [name]: key }),
  },
};

interface Props {
  /** Of a connection that exists. Its headers are kept unless new ones are given. */
  name?: string;
  onConnected?(connection: Connection): void;
}

export function ConnectForm({ name, onConnected }: Props): ReactNode {
  const [schemeName, setScheme] = useState("None");
  const scheme = SCHEMES[schemeName] as Scheme;

  const { onSubmit, error, isPending } = useFormAction(async (form) => {
    const values = Object.keys(scheme.fields).map((label) => textIn(form, label));
    const headers = { ...headersIn(textIn(form, "headers")), ...scheme.headers(...values) };
    const body: Connect = {
      ...(name ? { name } : { url: textIn(form, "url") }),
      headers: Object.keys(headers).length > 0 ? headers : undefined,
    };
    const connection = await post<Connection>("connections", body);
    onConnected?.(connection);
  });

  return (
    <form className="stack" onSubmit={onSubmit}>
      {name === undefined && (
        <label className="field">
          <span>Agent or card URL</span>
          <input name="url" className="mono" placeholder="http://localhost:4100" required />
        </label>
      )}
      <label className="field">
        <span>Credentials</span>
        <select value={schemeName} onChange={({ target }) => setScheme(target.value)}>
          {Object.keys(SCHEMES).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      {Object.entries(scheme.fields).map(([label, initial]) => (
        <label key={label} className="field">
          <span>{label}</span>
          <input
            name={label}
            type={initial === undefined ? "password" : "text"}
            defaultValue={initial}
            autoComplete="off"
            required
          />
        </label>
      ))}
      <label className="field">
        <span>Other headers</span>
        <textarea name="headers" className="mono" placeholder="Name: value" />
      </label>
      <Problem error={error} />
      <div className="buttons">
        <button type="submit" className="primary" disabled={isPending}>
          Connect
        </button>
      </div>
    </form>
  );
}

function headersIn(text: string): Record<string, string> {
  const lines = text.split("\n").map((line, index) => [line.trim(), index + 1] as const);
  const pairs = lines
    .filter(([line]) => line)
    .map(([line, number]) => {
      const [, name, value] = /^([\w-]+)\s*:\s*(.*)$/.exec(line) ?? [];
      if (name) return [name, value];
      throw new LonghaulError("INVALID_OPTION", `Line ${number} of the headers has no name`, {
        hint: "Write each as Name: value",
      });
    });
  return Object.fromEntries(pairs);
}
