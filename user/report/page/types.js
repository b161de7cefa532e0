// The data that report/html.c writes, and what the page derives from it. Only tsc reads this file.

/** @typedef {Record<string, any>} Figures by JSON field, as in docs/profile-format.md; 0 if absent */

/**
 * A line or a function.
 * @typedef {object} Row
 * @property {SourceFile} file set by the page
 * @property {number} line
 * @property {string} [name] of a function
 * @property {Figures} figures
 * @property {[number, number]} [context] the first and last line of the code around it
 * @property {number[]} [held] MB, evenly spaced over the run
 * @property {string[]} [tasks]
 * @property {{module: string, function: string, seconds: number}[]} [leaves]
 * @property {Leak} [leak] set by the page
 */

/** @typedef {{file: string, line: number, likelihood: number, rate: number, evidence: string}} Leak */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string | null} warning
 * @property {string[]} text
 * @property {Row[]} lines
 * @property {Row[]} functions
 */

/** @typedef {{file: string, function: string, line: number, native?: boolean}} Frame */
/** @typedef {Figures & {thread: number, frames: number[]}} Stack */
/** @typedef {Figures & {pid: number, command: string}} Process */
/** @typedef {[number, number, number, number, number, number, number | null]} Slice */
/**
 * @typedef {Figures & {tid: number, process: number, name: string, first_slice?: number,
 *   slices?: Slice[]}} Thread
 */

/**
 * The "scalene_bpf" object of the JSON profile.
 * @typedef {object} Profile
 * @property {string} mode
 * @property {Record<string, string | number | null>} environment
 * @property {{lower_bounds: string[], estimates: string[], notes: string[], scope_widened: boolean,
 *   from_user_space: boolean, gpu_device_wide: boolean, lost: Record<string, number>}} trust
 * @property {Figures} totals
 * @property {Figures} outside
 * @property {{module: string, total_sec: number, self_sec: number}[]} imports
 * @property {Process[]} processes
 * @property {Thread[]} threads
 * @property {number} slice_sec
 * @property {Frame[]} frames
 * @property {Stack[]} stacks
 */

/**
 * @typedef {object} PageData
 * @property {string} command
 * @property {number} elapsed
 * @property {number} started
 * @property {boolean} hasMemory
 * @property {boolean} hasGpu
 * @property {string[]} findings
 * @property {string} trust a paragraph on each line
 * @property {Leak[]} leaks
 * @property {[number, number][]} footprint nanoseconds and MB
 * @property {string[]} firstWeight the fields that --metric chose
 * @property {Profile} profile
 * @property {SourceFile[]} files
 */

/**
 * What the process and thread filters leave.
 * @typedef {object} Part
 * @property {string} name empty for the whole run
 * @property {Thread[]} threads
 * @property {Stack[]} stacks
 * @property {Figures} totals
 * @property {Figures} outside
 * @property {Row[]} lines
 * @property {Row[]} functions
 */

/**
 * One figure of a row, as a column of a table.
 * @typedef {object} Column
 * @property {string} heading
 * @property {string} meaning
 * @property {(figures: Figures, part: Part) => number} value what it is sorted by
 * @property {(value: number, figures: Figures) => string} text
 * @property {number} notable the least value that earns the column a place
 * @property {string} [ink] a CSS class
 * @property {(row: {figures: Figures, held?: number[]}, part: Part, most: number) => Child} [picture]
 */
