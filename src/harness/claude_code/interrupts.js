// @ts-check
// Claude Code fires no ordinary hook for Esc, or for "No" in a permission dialog. A hooks module
// hears the end of every turn, and passes it to umbel.

/** The build replaces this with the command line of `umbel hook`. */
const COMMAND = ["umbel"];

/**
 * @typedef {{ process: { run(argv: string[], options: { stdin: string }): Promise<unknown> } }} Host
 * @typedef {(host: Host, event: object, next: (event: object) => unknown) => Promise<unknown>} Handler
 */

/** @param {(name: string, handler: Handler) => void} on */
export function register(on) {
  on("turn.complete", async ($, event, next) => {
    try {
      const stdin = JSON.stringify({ hook_event_name: "turn.complete", turn: event });
      await $.process.run(COMMAND, { stdin });
    } catch {
      // A report never harms a turn.
    }
    return next(event);
  });
}
