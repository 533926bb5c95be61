export interface Progress {
  show(step: string, done: number, total?: number): void;
  clear(): void;
}

const NO_PROGRESS: Progress = { show() {}, clear() {} };

const QUIET_MS = 500;
const REDRAW_MS = 100;
const ERASE_LINE = "\r\u001b[K";

/** One line that rewrites itself, on a terminal only. A short run never shows it. */
export function progressOn(stream: { readonly isTTY?: boolean; write(text: string): unknown }): Progress {
  if (!stream.isTTY) return NO_PROGRESS;
  let due = Date.now() + QUIET_MS;
  let isShown = false;
  return {
    show(step, done, total) {
      if (Date.now() < due) return;
      due = Date.now() + REDRAW_MS;
      isShown = true;
      stream.write(`${ERASE_LINE}${step}: ${done}${total === undefined ? "" : ` of ${total}`}`);
    },
    clear() {
      if (isShown) stream.write(ERASE_LINE);
      isShown = false;
    },
  };
}
