import { type ReactNode, useLayoutEffect, useState } from "react";

const KEY: string = "longhaul:theme";

/** The system's theme, until a person picks the other. */
export function ThemeSwitch(): ReactNode {
  const [chosen, setChosen] = useState(() => localStorage.getItem(KEY));
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosen ?? "";
  }, [chosen]);

  const toggle = (): void => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (chosen ?? system) === "dark" ? "light" : "dark";
    if (next === system) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, next);
    setChosen(localStorage.getItem(KEY));
  };

  return (
    <button
      type="button"
      className="quiet icon"
      aria-label="Switch light and dark"
      onClick={toggle}
    >
      <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" strokeWidth="1.5" />
        <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
      </svg>
    </button>
  );
}
