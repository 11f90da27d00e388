/** Looking past one caller's queued tasks walks them all, so it gets a twentieth of the time at most. */
const FACTOR: number = 20;
const LONGEST_MS: number = 5000;

/** The pause after a search of the queue that found too little. */
export class Rest {
  #until: number = 0;

  get isOver(): boolean {
    return performance.now() >= this.#until;
  }

  /** For a search that began at this `performance.now()`, and has just ended. */
  begin(searchedFrom: number): void {
    const now = performance.now();
    this.#until = now + Math.min(FACTOR * (now - searchedFrom), LONGEST_MS);
  }
}
