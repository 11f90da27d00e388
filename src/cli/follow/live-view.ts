import type { ArtifactUpdate, Question, StatusUpdate, Update } from "../../client/index.ts";
import { isIncomplete } from "../../protocol/reducer.ts";
import { isTerminal } from "../../protocol/states.ts";
import type { Part, Task, TaskState } from "../../protocol/types.ts";
import type { Output } from "../output/output.ts";
import { describeSize, oneLine, printable, printableJson } from "../output/printable.ts";
import type { Screen, Style } from "../output/screen.ts";
import {
  artifactName,
  fileSize,
  printIds,
  printState,
  stateName,
  stateStyle,
} from "../output/task-text.ts";
import type { View } from "./views.ts";

/** A task on a terminal: its text as it is written, above a line of state and progress. */
export class LiveView implements View {
  readonly asks: boolean = true;
  readonly #output: Output;
  readonly #screen: Screen;
  readonly #names: Map<string, string> = new Map();
  #writing: string | undefined;
  #progress: string = "";
  #isAsking: boolean = false;
  /** The last thing written is followed by an empty line already. */
  #hasGap: boolean = true;

  constructor(output: Output) {
    this.#output = output;
    this.#screen = output.screen;
  }

  begin({ id }: Task): void {
    this.#section("dim", `Task ${id}`);
  }

  show(update: Update): void {
    if (update.type === "artifact") this.#showChunk(update);
    if (update.type === "status") this.#showStatus(update);
    if (update.type === "message") this.#showMessage(update.message.parts);
    if (update.type === "connection" && !this.#isAsking) {
      const trouble = ["Reconnecting", update.error?.message].filter(Boolean).join(" · ");
      this.#screen.status(update.state === "reconnecting" ? trouble : this.#progress);
    }
  }

  end(task: Task): void {
    this.#screen.status(undefined);
    for (const artifact of task.artifacts?.filter(isIncomplete) ?? []) {
      this.#section("yellow", `${artifactName(artifact)} is incomplete`);
    }
    this.#gap();
    printIds(this.#output, task);
    printState(this.#output, task.status);
  }

  #showStatus({ status: { state, message }, text, question, withdrawn }: StatusUpdate): void {
    for (const id of withdrawn) this.#section("yellow", `${this.#names.get(id)} was withdrawn`);
    const parts = message?.parts ?? [];
    this.#isAsking = question !== undefined;

    if (question) return this.#showQuestion(question, parts);
    if (isTerminal(state)) return this.#showMessage(parts, stateStyle(state));
    this.#progress = [inWords(state), text].filter(Boolean).join(" · ");
    this.#screen.status(this.#progress);
    // The line of status has no room for anything but words.
    this.#showMessage(parts.filter((part) => part.text === undefined));
  }

  #showQuestion({ needs, schema }: Question, parts: Part[]): void {
    this.#screen.status(undefined);
    this.#section("yellow", needs === "input" ? "? The agent asks" : "? Authorization is needed");
    this.#writeMessage(parts);

    const { $schema: _, ...shape } = schema ?? {};
    if (Array.isArray(shape.enum)) this.#line("dim", `One of: ${shape.enum.join(", ")}`);
    else if (shape.type === "object") this.#line("dim", `JSON that fits ${printableJson(shape)}`);
  }

  #showMessage(parts: Part[], style?: Style): void {
    if (parts.length === 0) return;
    this.#gap();
    this.#writeMessage(parts, style === "green" ? undefined : style);
  }

  #writeMessage(parts: Part[], style?: Style): void {
    for (const part of parts) {
      this.#writePart(part, style);
      this.#screen.endLine();
    }
  }

  #showChunk({ artifact, replaced, event }: ArtifactUpdate): void {
    const id = artifact.artifactId;
    const isKnown = this.#names.has(id);
    const name = artifact.name || this.#names.get(id) || id;
    this.#names.set(id, name);

    const isEmpty = artifact.parts.every(({ text }) => text === "");
    if (replaced) this.#section("bold", `── ${name} (begun again: disregard the text above)`);
    else if (!isKnown) this.#section("bold", `── ${name}`);
    else if (id !== this.#writing && isEmpty) return;
    else if (id !== this.#writing) this.#section("bold", `── ${name} (continued)`);
    this.#writing = id;

    for (const part of artifact.parts) this.#writePart(part);
    if ("artifactUpdate" in event && event.artifactUpdate.lastChunk) this.#screen.endLine();
  }

  #writePart(part: Part, style?: Style): void {
    if (part.text === undefined) {
      this.#screen.endLine();
      this.#hasGap = false;
      if (part.data === undefined) this.#line("cyan", describeFile(part));
      else this.#screen.write(`${printableJson(part.data, 2)}\n`);
    } else if (part.text) {
      const text = printable(part.text);
      this.#screen.write(style ? this.#screen.paint(style, text.trimEnd()) : text);
      this.#hasGap = !style && text.endsWith("\n\n");
    }
  }

  #section(style: Style, title: string): void {
    this.#gap();
    this.#line(style, title);
  }

  #line(style: Style, text: string): void {
    this.#screen.write(`${this.#screen.paint(style, oneLine(text))}\n`);
    this.#hasGap = false;
  }

  #gap(): void {
    if (!this.#hasGap) this.#output.gap();
    this.#hasGap = true;
    this.#writing = undefined;
  }
}

function inWords(state: TaskState): string {
  const name = stateName(state);
  return name[0] + name.slice(1).toLowerCase();
}

function describeFile(part: Part): string {
  const size = fileSize(part);
  const facts = [part.mediaType, size === undefined ? part.url : describeSize(size)];
  return `File ${part.filename || "(unnamed)"} (${facts.filter(Boolean).join(", ")})`;
}
