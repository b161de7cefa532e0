// The lists that choose a process, a thread or an operation. They show what the address says, and nothing else.

/** @param {Part} part */
function filterNotice(part) {
  const remarks = [
    "Percentages are shares of its time. Task counts and native leaves cannot be split.",
    profile.trust.scope_widened && "With the widened scope, line figures are estimates.",
    profile.totals.await_sec &&
      (address.get("thread") ? "Awaits are on each process's first thread." : ""),
  ];
  const none = Object.fromEntries(FILTER_SETTINGS.map((key) => [key, ""]));
  const clear = button("Show all", () => filters.choose(none));
  return element(
    "p",
    { class: "notice filter" },
    element(
      "span",
      {},
      element("strong", {}, `Only ${part.name}.`),
      " ",
      remarks.filter(Boolean).join(" "),
    ),
    clear,
  );
}

/**
 * By name, so that a link still means the same in the page of another run.
 * @param {Operation} operation
 */
function operationKey({ kind, name }) {
  return `${kind} ${name}`;
}

/** What the address chooses. A thread of another process than the chosen one is no choice. */
function chosenFilter() {
  const choose = (/** @type {string} */ key) => (profile.stacks.length ? address.index(key) : -1);
  /** @type {Process | undefined} */
  const process = profile.processes[choose("process")];
  const threads = profile.threads.filter(
    (thread) => !process || profile.processes[thread.process] === process,
  );
  const thread = threads.find((each) => each === profile.threads[choose("thread")]);
  const key = profile.stacks.length ? address.get("operation") : "";
  const operation = profile.operations?.find((each) => operationKey(each) === key);
  return { process, threads, thread, operation };
}

/** @param {ReturnType<typeof chosenFilter>} filter */
function filteredPart({ process, threads, thread, operation }) {
  const oneProcess = profile.processes.length > 1 ? process : undefined;
  const where = thread ? `thread ${threadName(thread)}` : oneProcess && `process ${oneProcess.pid}`;
  const name = [operation?.name, where].filter(Boolean).join(" in ");
  if (!operation && !where) return wholeRun;
  const chosen = thread ? [thread] : oneProcess ? threads : null;
  return partOf(name, chosen, operation, thread ?? oneProcess ?? profile.totals);
}

class Filters {
  /** @param {() => void} change called once the address has the reader's choice */
  constructor(change) {
    this.change = change;
    this.part = wholeRun;
    /** @type {string | undefined} the settings that `part` was made for */
    this.followed = undefined;
    const list = (/** @type {string} */ id, /** @type {string} */ label) => {
      // A browser that restored the list by itself would name one thing above another's figures.
      const made = element("select", { id, "aria-label": label, autocomplete: "off" });
      made.disabled = !profile.stacks.length;
      made.addEventListener("change", () =>
        this.choose({ ...(id === "process" && { thread: "" }), [id]: made.value }),
      );
      return made;
    };
    this.processes = list("process", "Process");
    this.threads = list("thread", "Thread");
    this.operations = list("operation", "Operation");
    this.processes.hidden = profile.processes.length < 2;
    this.threads.hidden = profile.threads.length < 2;
    this.operations.hidden = !operations.length;
    this.controls = [this.operations, this.processes, this.threads];
  }

  /** @param {Record<string, string>} values */
  choose(values) {
    for (const [key, value] of Object.entries(values)) address.set(key, value);
    this.change();
    address.save();
  }

  /** Brings the lists and the part into line with the address. Returns whether they changed. */
  follow() {
    const wanted = JSON.stringify(FILTER_SETTINGS.map((key) => address.get(key)));
    if (wanted === this.followed) return false;
    this.followed = wanted;
    const filter = chosenFilter();
    const inProcess = new Set(filter.threads);
    fillList(this.processes, "All processes", profile.processes, filter.process, (each, i) => [
      i,
      processName(each),
    ]);
    fillList(this.threads, "All threads", profile.threads, filter.thread, (each, i) =>
      inProcess.has(each) ? [i, threadName(each)] : null,
    );
    const byName = [...(profile.operations ?? [])].sort((a, b) =>
      naturalOrder.compare(a.name, b.name),
    );
    fillList(
      this.operations,
      `All ${operationsTitle().toLowerCase()}`,
      byName,
      filter.operation,
      (each) => [operationKey(each), each.name],
    );
    this.part = filteredPart(filter);
    return true;
  }
}

/**
 * @template T
 * @param {HTMLSelectElement} list
 * @param {string} all the name of no choice
 * @param {T[]} items
 * @param {T | undefined} chosen
 * @param {(item: T, index: number) => [string | number, string] | null} describe its value and name
 */
function fillList(list, all, items, chosen, describe) {
  const options = items.map((item, index) => {
    const [value, name] = describe(item, index) ?? [];
    if (value === undefined) return null;
    const option = element("option", {}, name);
    option.value = `${value}`; // exactly, where an attribute would be made visible
    option.selected = item === chosen;
    return option;
  });
  fill(list, [element("option", { value: "" }, all), ...options]);
  list.classList.toggle("chosen", Boolean(chosen));
}
