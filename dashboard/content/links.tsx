import type { ReactNode } from "react";

/** An agent's address is followed only on a click, in another tab, and only if it is the web's. */
export function OutsideLink(props: { url: string | undefined; children: ReactNode }): ReactNode {
  const { url = "", children } = props;
  if (!/^(https?:\/\/|mailto:)/i.test(url)) return <span title={url}>{children}</span>;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer" className="outside">
      {children}
    </a>
  );
}

/** Saved under a type that no browser runs, whatever the content claims to be. */
export function save(content: BlobPart, filename: string): void {
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: filename }).click();
  URL.revokeObjectURL(url);
}
