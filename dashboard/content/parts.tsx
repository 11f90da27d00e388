import { memo, type ReactNode, useEffect, useMemo, useState } from "react";
import { FILE_KEY, type FileInfo } from "../../src/protocol/extensions.ts";
import type { Part } from "../../src/protocol/types.ts";
import { formatSize } from "../ui/format.ts";
import { Fallback, Problem } from "../ui/notices.tsx";
import { useFirst } from "../ui/panel.tsx";
import { bytesOf, type Format, formatOf, isMedia, mediaTypeOf } from "./formats.ts";
import { OutsideLink, save } from "./links.tsx";
import { Json, JsonText, Markdown, PlainText } from "./text.tsx";

interface PartsProps {
  parts: Part[];
  /** Of the artifact, which may tell the format. */
  name?: string;
  /** Shows text as it was sent. */
  isSource?: boolean;
}

export function Parts({ parts, name = "", isSource }: PartsProps): ReactNode {
  const [shown, more] = useFirst(parts, 50);
  return (
    <div className="parts">
      {shown.map((part, index) => (
        <Fallback key={index} to={(error) => <Problem error={error} />}>
          <PartView part={part} name={name} isSource={isSource} />
        </Fallback>
      ))}
      {more}
    </div>
  );
}

const PartView = memo((props: { part: Part; name: string; isSource?: boolean }): ReactNode => {
  const { part, name, isSource } = props;
  const format = formatOf(part, name);
  const file = { part, format, name: part.filename || name || "file" };
  if (part.text !== undefined)
    return <Text text={part.text} format={isSource ? "plain" : format} />;
  if (part.raw !== undefined) return <InlineFile {...file} isOpen={name !== ""} />;
  if (part.url !== undefined) return <LinkedFile {...file} />;
  return <Json value={part.data} />;
});

function Text({ text, format }: { text: string; format: Format }): ReactNode {
  if (format === "markdown") return <Markdown text={text} />;
  if (format === "json") return <JsonText text={text} />;
  return <PlainText text={text} isCode={format !== "plain"} />;
}

interface FileProps {
  part: Part;
  format: Format;
  name: string;
}

function InlineFile({ part, format, name, isOpen }: FileProps & { isOpen: boolean }): ReactNode {
  const bytes = useMemo(() => bytesOf(part.raw ?? ""), [part.raw]);
  const isText = !isMedia(format) && format !== "file";
  const [showsText, setShowsText] = useState(isOpen);

  const type = isMedia(format) ? mediaTypeOf(part) : undefined;
  const [source, setSource] = useState<string>();
  useEffect(() => {
    if (!type) return;
    const url = URL.createObjectURL(new Blob([bytes], { type }));
    setSource(url);
    return () => URL.revokeObjectURL(url);
  }, [bytes, type]);

  return (
    <>
      <FileLine part={part} name={name} size={bytes.length}>
        {isText && (
          <button type="button" className="quiet" onClick={() => setShowsText(!showsText)}>
            {showsText ? "Hide" : "Show"}
          </button>
        )}
        <button type="button" className="quiet" onClick={() => save(bytes, name)}>
          Download
        </button>
      </FileLine>
      {source && <Media format={format} source={source} name={name} />}
      {isText && showsText && <Text text={new TextDecoder().decode(bytes)} format={format} />}
    </>
  );
}

/** Only the server's own files load unasked. Any other address waits for a click. */
function LinkedFile({ part, format, name }: FileProps): ReactNode {
  const url = URL.parse(part.url ?? "");
  const isOurs =
    url &&
    url.origin + url.pathname.replace(/[\w-]+$/, "") ===
      new URL("../files/", document.baseURI).href;
  const size = (part.metadata?.[FILE_KEY] as FileInfo | undefined)?.size;
  return (
    <>
      <FileLine part={part} name={name} size={isOurs ? size : undefined}>
        {isOurs ? (
          <a href={url.href} download={name}>
            Download
          </a>
        ) : (
          <OutsideLink url={part.url}>{url?.host ? `Open at ${url.host}` : part.url}</OutsideLink>
        )}
      </FileLine>
      {isOurs && <Media format={format} source={url.href} name={name} />}
    </>
  );
}

function FileLine(props: {
  part: Part;
  name: string;
  size?: number;
  children: ReactNode;
}): ReactNode {
  const { part, name, size, children } = props;
  const facts = [part.mediaType, typeof size === "number" && formatSize(size)];
  return (
    <div className="file">
      <span className="grow">
        <strong>{name}</strong> <small>{facts.filter(Boolean).join(" · ")}</small>
      </span>
      {children}
    </div>
  );
}

function Media(props: { format: Format; source: string; name: string }): ReactNode {
  const { format, source, name } = props;
  if (format === "image") return <img src={source} alt={name} />;
  if (format !== "audio" && format !== "video") return null;
  const Player = format;
  return <Player src={source} aria-label={name} controls preload="metadata" />;
}
