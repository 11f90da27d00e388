/** Lets a test hold an agent at a known point, and know when it has got there. */
export function gate() {
  let open = () => {};
  let arrive = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  return {
    open,
    reached,
    pass() {
      arrive();
      return opened;
    },
  };
}

export const forever = () => new Promise<never>(() => {});
