import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { crashTest, testAgent } from "longhaul/testing";
import { describe, expect, test } from "vitest";
import { spawnServer } from "../../test/support/process.ts";
import { freshStore } from "../../test/support/stores.ts";
import { tempDir } from "../../test/support/temp.ts";
import { artifactText, statusText } from "../../test/support/wire.ts";
import agent from "./agent.ts";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const file = (filename, content, mediaType) => ({
  filename,
  mediaType,
  raw: Buffer.from(content).toString("base64"),
});

const BREAD = readFileSync(here("samples/bread.md"), "utf8");
const bread = file("bread.md", BREAD);
const brewing = file("brewing.txt", readFileSync(here("samples/brewing.txt")));

const send = (parts) => testAgent(agent).send(parts);

async function digestOf(parts, topic) {
  return (await (await send(parts)).answer(topic)).textOf("digest.md");
}

test("a crash at any point changes nothing", () =>
  crashTest(agent, async (digest) => {
    const task = await digest.send([bread, file("scan.pdf", "%PDF-1.7"), brewing]);
    expect((await task.answer("water")).text).toContain("# Digest: water");
  }));

test("offers the topics that it found, and quotes the chosen one with its sources", async () => {
  const task = await send([bread, brewing]);
  expect(task.state).toBe("TASK_STATE_INPUT_REQUIRED");
  expect(task.question.text).toContain("\n1. yeast\n");

  await task.answer("water");
  expect(task.state).toBe("TASK_STATE_COMPLETED");
  expect(task.text).toBe(`# Digest: water

> A loaf needs flour, water, salt and yeast. Everything else is a matter of time. \\[1\\]

> Heat the oven to 230 °C, and put a tray of water below the loaf for a crisp crust. \\[2\\]

## Sources

1. bread.md, line 3, under "Baking bread"
2. bread.md, line 15, under "Ovens"
`);
});

describe("the answer", () => {
  test.each([
    ["1", "yeast"],
    [" #1. ", "yeast"],
    ["Topic 1, please", "yeast"],
    ["1. yeast", "yeast"],
    [[{ data: 1 }], "yeast"],
    ["1 and 2", "yeast, baking"],
    ["YEAST", "yeast"],
    ["Tell me about the Hop!", "hop"],
    ["cafes", "cafes"],
    ["230", "230"],
  ])("%j chooses %s", async (typed, topic) => {
    const digest = await digestOf([bread, brewing], typed);
    expect(digest).toMatch(new RegExp(`^# Digest: ${topic}\n\n> `));
  });

  test.each(["0", "9", "1.2", "1 and 9", "astronomy", "the"])(
    "%j is refused with advice, and the question stays open",
    async (typed) => {
      const task = await send([bread]);
      await expect(task.answer(typed)).rejects.toThrow("Give a number from 1 to 8, or a word");
      expect((await task.answer("1")).state).toBe("TASK_STATE_COMPLETED");
    },
  );
});

describe("a file that cannot be read", () => {
  test.each([
    [file("scan.pdf", "%PDF-1.7", "application/pdf"), "scan.pdf is not Markdown or plain text"],
    [file("old.txt", Buffer.from("café", "latin1")), "old.txt is not UTF-8 text"],
    [file("wide.txt", Buffer.from("yeast", "utf16le")), "wide.txt has NUL bytes"],
    [file("blank.md", " \n"), "blank.md has no prose"],
    [file("huge.txt", "yeast ".repeat(400_000)), "huge.txt is over 2 MB"],
    [{ url: "https://example.com/a.md" }, "attachment 1 is a link"],
  ])("is named with the reason: %#", async (part, reason) => {
    const task = await send([part]);
    expect(task.state).toBe("TASK_STATE_REJECTED");
    expect(task.reason).toContain(reason);
  });

  test("does not stop the others, and is named in the question and the digest", async () => {
    const task = await send([file("scan.pdf", "%PDF-1.7"), brewing]);
    expect(task.question.text).toContain("Skipped: scan.pdf is not Markdown");
    expect((await task.answer("hops")).text).toMatch(
      /1\. brewing\.txt, line 6\n\n## Not read\n\n- scan\.pdf is not Markdown/,
    );
  });
});

describe("a document", () => {
  test("reads the same with a byte-order mark, CRLF and a vague media type", async () => {
    const saved = `\ufeff${BREAD.replaceAll("\n", "\r\n")}`;
    expect(await digestOf([file("bread.md", saved, "application/octet-stream")], "1")).toBe(
      await digestOf([bread], "1"),
    );
  });

  test("is quoted without its front matter, code or link targets", async () => {
    const page =
      "---\ntags: yeast\n---\nStarters\n===\n```sh\n# yeast\n```\nFeed [the yeast](a.md) `daily`.";
    expect(await digestOf([file("a.md", page)], "yeast")).toBe(
      "# Digest: yeast\n\n> Feed the yeast daily. \\[1\\]\n\n" +
        '## Sources\n\n1. a.md, line 9, under "Starters"\n',
    );
  });

  test("with no blank lines is quoted in part, from the right line", async () => {
    const filler = "Nothing much happened on this day.\n".repeat(1000);
    const digest = await digestOf(
      [file("log.txt", `${filler}The yeast died.\n${filler}`)],
      "yeast",
    );
    const [, quote, line] = /> (.*)The yeast died\..*line (\d+)/s.exec(digest);
    expect(Number(line) + quote.split(".").length - 1).toBe(1001);
    expect(digest.length).toBeLessThan(600);
  });

  test("stays text in the digest, and so does its name", async () => {
    const text = "# yeast <img src=x> ![a](b) *c* &amp; \u001b[2J\u0008 at https://example.com/a_b";
    const digest = await digestOf([file("1. <b>\n# x.txt", text)], "yeast");
    expect(digest).toContain(
      "> \\# yeast \\<img src=x\\> !\\[a\\](b) \\*c\\* \\&amp; at `https://example.com/a_b` ",
    );
    expect(digest).toContain("\n1. 1\\. \\<b\\> \\# x.txt, line 1\n");
  });
});

describe("with no files", () => {
  test("help is a bare message", async () => {
    const { id, text } = await send("Help?");
    expect(id).toBeUndefined();
    expect(text).toContain("Send me Markdown");
  });

  test("it asks until it has some", async () => {
    const task = await send("hello");
    expect(task.question.text).toContain(`Reply to task ${task.id} with Markdown`);
    const { text } = task.question;
    expect((await task.answer("what?")).question.text).toBe(text);
    expect((await task.answer([bread])).question.text).toContain("1. yeast");
  });

  test("no ends the task", async () => {
    const task = await send("hello");
    expect((await task.answer("No, thanks")).state).toBe("TASK_STATE_REJECTED");
  });

  test("yes digests the manual as it was read, even after a crash", async () => {
    const root = tempDir();
    cpSync(here(".."), join(root, "examples"), { recursive: true });
    symlinkSync(here("../../node_modules"), join(root, "node_modules"));
    mkdirSync(join(root, "docs"));
    writeFileSync(join(root, "README.md"), "A lease has an epoch.");
    writeFileSync(join(root, "docs/nodes.md"), "Leases are renewed.");
    const args = [join(root, "examples/digest/agent.ts"), "--store", await freshStore()];

    const first = await spawnServer(args);
    const { id: taskId } = await first.wire.send("hello");
    expect(statusText(await first.wire.send("Yes please", { taskId }))).toContain("1. lease");
    await first.kill();
    rmSync(join(root, "docs"), { recursive: true });

    const { wire } = await spawnServer(args);
    expect(artifactText(await wire.send("1", { taskId }), "digest.md")).toContain(
      "1. README.md, line 1\n2. docs/nodes.md, line 1\n",
    );
  });
});
