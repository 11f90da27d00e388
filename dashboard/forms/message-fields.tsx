import type { ReactNode } from "react";
import { invalidField } from "../../src/protocol/errors.ts";
import { isRecord } from "../../src/protocol/spelling.ts";
import type { Message, Part } from "../../src/protocol/types.ts";
import { typedJson } from "./schema.ts";
import { TextArea } from "./text-area.tsx";

export type Draft = Pick<Message, "parts" | "metadata">;

/** Text and files, with data folded away. `children` joins the folded fields. */
export function MessageFields(props: { label: string; children?: ReactNode }): ReactNode {
  return (
    <>
      <label className="field">
        <span>{props.label}</span>
        <TextArea name="text" />
      </label>
      <input type="file" name="files" aria-label="Files" multiple />
      <details>
        <summary>{props.children ? "Data, metadata and context" : "Data"}</summary>
        <div className="stack">
          <label className="field">
            <span>Data</span>
            <TextArea name="data" className="mono" placeholder="Any JSON" />
          </label>
          {props.children}
        </div>
      </details>
    </>
  );
}

export function textIn(form: FormData, name: string): string {
  return String(form.get(name) ?? "").trim();
}

export async function draftIn(form: FormData): Promise<Draft> {
  const [text, data, typed] = ["text", "data", "metadata"].map((name) => textIn(form, name));
  const files = (form.getAll("files") as File[]).filter((file) => file.name);
  const parts: Part[] = [
    ...(text ? [{ text }] : []),
    ...(data ? [{ data: typedJson(data, "data") }] : []),
    ...(await Promise.all(files.map(filePart))),
  ];
  if (parts.length === 0) throw invalidField("message", "it is empty", "Add text, data or a file");
  if (!typed) return { parts };

  const metadata = typedJson(typed, "metadata");
  if (!isRecord(metadata)) throw invalidField("metadata", "it must be a JSON object");
  return { parts, metadata };
}

function filePart(file: File): Promise<Part> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () => {
      const raw = String(reader.result).split(",")[1] ?? "";
      resolve({ raw, filename: file.name, mediaType: file.type || undefined });
    };
    reader.readAsDataURL(file);
  });
}
