import { memo, type ReactNode, useDeferredValue, useMemo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Fallback } from "../ui/notices.tsx";
import { useFirst } from "../ui/panel.tsx";
import { OutsideLink } from "./links.tsx";
import { markdownSections, plainSections } from "./sections.ts";

/** A block longer than this would hold up the page while it is parsed, so it stays plain. */
const LONGEST_BLOCK: number = 12_000;
const SECTIONS_AT_FIRST: number = 400;

const TOKEN: RegExp = /("(?:[^"\\\n]|\\.)*":?|\btrue\b|\bfalse\b|\bnull\b|-?\d[\d.e+-]*)/;

/** An agent's headings rank below the page's own, whatever their size. */
function heading(size: number): Components["h1"] {
  return ({ children }) => <h3 className={`size-${size}`}>{children}</h3>;
}

// Raw HTML is shown as text: that is react-markdown's default, and no plugin here changes it.
const ELEMENTS: Components = {
  a: ({ href, children }) => <OutsideLink url={href}>{children}</OutsideLink>,
  img: ({ src, alt }) => <OutsideLink url={src}>Open image{alt && `: ${alt}`}</OutsideLink>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((size) => [`h${size}`, heading(size)])),
};

const MarkdownSection = memo(({ text }: { text: string }): ReactNode => {
  if (text.length > LONGEST_BLOCK) return <PlainText text={text} />;
  return (
    <Fallback to={() => <PlainText text={text} />}>
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={ELEMENTS}>
        {text}
      </ReactMarkdown>
    </Fallback>
  );
});

const JsonSection = memo(
  ({ text }: { text: string }): ReactNode =>
    text.split(TOKEN).map((token, index) => {
      if (index % 2 === 0) return token;
      const kind = token.endsWith(":") ? "key" : token.startsWith('"') ? "string" : "literal";
      return (
        <span key={index} className={kind}>
          {token}
        </span>
      );
    }),
);

interface SectionsProps {
  text: string;
  className: string;
  split(text: string): string[];
  draw(section: string): ReactNode;
}

function Sections({ text, className, split, draw }: SectionsProps): ReactNode {
  // Deferred, so that React may pause between sections to answer a key or paint a frame.
  const deferred = useDeferredValue(text, text.slice(0, LONGEST_BLOCK));
  const all = useMemo(() => split(deferred), [split, deferred]);
  const [sections, more] = useFirst(all, SECTIONS_AT_FIRST);
  return (
    <>
      <div className={className}>
        {sections.map((section, index) => (
          <div key={index} className="section">
            {draw(section)}
          </div>
        ))}
      </div>
      {more}
    </>
  );
}

export function Markdown({ text }: { text: string }): ReactNode {
  const draw = (section: string): ReactNode => <MarkdownSection text={section} />;
  return <Sections text={text} className="markdown" split={markdownSections} draw={draw} />;
}

export function PlainText({ text, isCode }: { text: string; isCode?: boolean }): ReactNode {
  const className = isCode ? "code" : "plain-text";
  return <Sections text={text} className={className} split={plainSections} draw={String} />;
}

export function Json({ value }: { value: unknown }): ReactNode {
  return <JsonText text={useMemo(() => JSON.stringify(value, null, 2), [value])} />;
}

/** Coloured but not parsed, so it may be unfinished, and no long number is rounded. */
export function JsonText({ text }: { text: string }): ReactNode {
  const draw = (section: string): ReactNode => <JsonSection text={section} />;
  return <Sections text={text} className="code" split={plainSections} draw={draw} />;
}
