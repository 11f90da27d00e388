import { type RefObject, useEffect, useLayoutEffect, useState } from "react";

/** Longer than a click that was already on its way takes to land. */
const SETTLING_MS: number = 700;

/** False for a moment after the element appears or moves, when a click was meant for another. */
export function useSteadiness(element: RefObject<HTMLElement | null>): boolean {
  const [spot, setSpot] = useState({ top: Number.NaN, isSteady: false });

  useLayoutEffect(() => {
    const top = (element.current?.getBoundingClientRect().top ?? 0) + window.scrollY;
    if (!(Math.abs(top - spot.top) < 2)) setSpot({ top, isSteady: false });
  });
  useEffect(() => {
    const timer = setTimeout(() => setSpot({ top: spot.top, isSteady: true }), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [spot.top]);

  return spot.isSteady;
}
