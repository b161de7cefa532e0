// All that the reader has chosen is in the address, as in "#source?file=2&line=40&thread=1".
// A view is drawn from the address alone, so Back, a reload and a copied link show the same.

/** Whole, since in a notebook's frame "#view" alone would lead to the notebook's own address. */
const PAGE_ADDRESS = location.href.split("#")[0];
const FILTER_SETTINGS = ["process", "thread", "operation"];
/** These go along with every link. The others belong to one view. */
const LASTING_SETTINGS = [...FILTER_SETTINGS, "theme", "notes", "columns", "by", "first", "frames"];
/** Safari refuses more than 100 changes to the address in 10 seconds. */
const ADDRESS_PAUSE_MS = 120;

/** @typedef {Record<string, string | number>} SettingValues "" stands for the default */

/** @implements {Settings} */
class Address {
  view = "";
  settings = new URLSearchParams();
  /** What the browser had when this last read or wrote it. */
  hash = "";
  timer = 0;
  /** @type {(key: string) => void} */
  onChange = () => {};

  read() {
    this.hash = location.hash;
    [this.view, this.settings] = Address.parse(this.hash);
  }

  /**
   * @param {string} hash
   * @returns {[string, URLSearchParams]}
   */
  static parse(hash) {
    const [view, ...query] = hash.slice(1).split("?");
    return [view, new URLSearchParams(query.join("?"))];
  }

  /** @param {string} key */
  get(key) {
    return this.settings.get(key) ?? "";
  }

  /**
   * A whole number, or -1 if the setting is none.
   * @param {string} key
   */
  index(key) {
    return /^\d{1,9}$/.test(this.get(key)) ? Number(this.get(key)) : -1;
  }

  /** @param {string} key of a setting such as "3.14.15" */
  numbers(key) {
    return (this.get(key).match(/\d{1,9}/g) ?? []).map(Number);
  }

  /**
   * @param {string} key
   * @param {string} value
   */
  set(key, value) {
    if (value === this.get(key)) return;
    if (value) this.settings.set(key, value);
    else this.settings.delete(key);
    this.timer ||= setTimeout(() => this.save(), ADDRESS_PAUSE_MS);
    this.onChange(key);
  }

  save() {
    clearTimeout(this.timer);
    this.timer = 0;
    // If it differs, the browser has moved on to an address that is yet to be read.
    if (location.hash !== this.hash) return;
    try {
      history.replaceState(null, "", this.of(this.view, this.own()));
    } catch {
      return; // A sandboxed frame may refuse. The page works all the same.
    }
    this.hash = location.hash;
  }

  /** The settings of this view alone. */
  own() {
    return Object.fromEntries([...this.settings].filter(([k]) => !LASTING_SETTINGS.includes(k)));
  }

  /**
   * @param {string} view
   * @param {SettingValues} values beside the lasting settings, or in their place
   */
  of(view, values = {}) {
    const lasting = Object.fromEntries(LASTING_SETTINGS.map((key) => [key, this.get(key)]));
    const pairs = Object.entries({ ...lasting, ...values }).filter(([, value]) => value !== "");
    const query = String(new URLSearchParams(pairs.map(([key, value]) => [key, `${value}`])));
    return `${PAGE_ADDRESS}#${view}${query && "?"}${query}`;
  }

  /** The file and line that the view is about. The line is 0 for none. */
  subject() {
    /** @type {SourceFile | undefined} */
    const file = data.files[this.index("file")];
    const line = this.index("line");
    return { file, line: file?.text[line - 1] === undefined ? 0 : line };
  }
}

const address = new Address();
address.read();
