// The data that report/page/html.c writes, and what the page derives from it. Only tsc reads this file.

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
 * @property {Stall} [stall] set by the page
 */

/** @typedef {{file: string, line: number}} Place */
/**
 * @typedef {Place & {likelihood: number, rate: number, evidence: string, isShared?: boolean}} Leak
 *   The page sets isShared where a filter leaves only some of what leaks.
 */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string | null} warning
 * @property {string[]} text
 * @property {Row[]} lines
 * @property {Row[]} functions
 */

/** @typedef {Place & {function: string, native?: boolean, isOperation?: boolean}} Frame */
/** @typedef {Figures & {thread: number, frames: number[]}} Stack */
/** @typedef {{status: number | null, signal: number | null, text: string}} Ending */
/** @typedef {Figures & {pid: number, command: string, role?: string, ending?: Ending}} Process */
/** @typedef {Figures & {kind: "http" | "task" | "test", name: string}} Operation */
/** @typedef {{operation: Operation, figures: Figures}} OperationRow */
/**
 * @typedef {Place & {function: string, count: number, total_sec: number, longest_sec: number,
 *   cause: string, isShared?: boolean}} Stall The page sets isShared under a filter.
 */
/** @typedef {[number, number, number, number, number, number, number | null]} Slice */
/**
 * @typedef {Figures & {tid: number, process: number, name: string, first_slice?: number,
 *   slices?: Slice[]}} Thread
 */

/** @typedef {{mb: number, growth_mb?: number}} HeapSize */
/**
 * @typedef {HeapSize & {path: string, type: string, count: number, parent: number | null,
 *   shared?: boolean, also?: string}} HeapHolder
 */
/**
 * @typedef {object} Heap
 * @property {number} processes
 * @property {number} growth_sec
 * @property {HeapSize} resident
 * @property {Record<string, HeapSize>} parts
 * @property {(HeapSize & {name: string, count: number})[]} types
 * @property {(HeapSize & {bytes: number, count: number})[]} c_blocks
 * @property {HeapHolder[]} holders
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
 * @property {Figures} [unattributed]
 * @property {{start_mb: number, peak_mb: number, end_mb: number, shared_mb: number}} [resident]
 * @property {Heap} [heap]
 * @property {boolean} [heap_only]
 * @property {{module: string, total_sec: number, self_sec: number}[]} imports
 * @property {Operation[]} [operations]
 * @property {Stall[]} [stalls]
 * @property {Ending} [ending]
 * @property {Process[]} processes
 * @property {Thread[]} threads
 * @property {number} slice_sec
 * @property {Frame[]} frames
 * @property {Stack[]} stacks
 */

/**
 * A row of profile/metrics.def.
 * @typedef {object} Metric
 * @property {"seconds" | "mb" | "count"} unit
 * @property {boolean} addsUp
 * @property {boolean} isError a standard error, whose squares add up
 * @property {string | null} heading of its column, if it has one
 * @property {string | null} flame the name of its flame graph, if it has one
 * @property {number} hue of that graph
 * @property {string} meaning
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
 * @property {Record<string, Metric>} metrics by JSON field
 * @property {Record<string, string>} heapParts the label of each
 * @property {[string, string, string?][]} names of each Python file: its path, short name and package
 * @property {number[]} outsideFrames for each stack: see outside_frames() in profile/outside.h
 * @property {Profile} profile
 * @property {SourceFile[]} files
 */

/**
 * What the filters leave.
 * @typedef {object} Part
 * @property {string} name empty for the whole run
 * @property {Operation} [operation] the chosen one
 * @property {{thread: Thread, figures: Figures}[]} threads
 * @property {OperationRow[]} operations
 * @property {Stack[]} stacks
 * @property {Figures} totals
 * @property {Figures} threadTotals of its threads, whatever the operation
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
 * @property {(figures: Figures) => number} [rank] what the summary ranks by, if not that
 * @property {(value: number, figures: Figures) => string} text
 * @property {(figures: Figures) => string} [error] from sampling, to follow the text
 * @property {number} notable the least value that earns the column a place
 * @property {string} [ink] a CSS class
 * @property {(row: {figures: Figures, held?: number[]}, part: Part, most: number) => Child} [picture]
 */
