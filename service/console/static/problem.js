// Errors with a code. The server words its own for programmers, so they are put in the page's terms.

const REWORDINGS = [
  [/\boptions\.(\w+)(?:\.list)?\.(\d+): \w+ (?=should)/g, (_, field, index) => `${field}, item ${+index + 1}, `],
  [/\boptions\.(\w+).*?: \w+ (?=should)/g, "$1 "],
  [/\boptions(\.\w+)*: (Value error, )?| after validation/g, ""],
  [/one of STENTOR_ADMIN_KEYS/, "an admin key"],
  [/set `force`/, "choose Enrol anyway"],
  [/; if it is raw samples.*/, ""],
  [/`(pronunciations|grammar)`/g, (_, field) => field[0].toUpperCase() + field.slice(1)],
  [/`/g, ""],
];

export class Problem extends Error {
  constructor({ code, message }) {
    super(REWORDINGS.reduce((text, rewording) => text.replace(...rewording), message));
    this.code = code;
  }
}

export const problem = (code, message) => new Problem({ code, message });

export const unreachable = () => problem("unreachable", "the server cannot be reached. Check that it is running");
