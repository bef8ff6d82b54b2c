// Reads or writes the local storage and IndexedDB of this document's origin. It answers in JSON.
//
// A stored value is itself if JSON can hold it: a well-formed string, a whole number, a boolean or
// null. Any other is `[place]`, and its node is at that place in one flat list. So a value may be
// as deep as it likes, share its parts, or contain itself.
async (
  /** @type {string} */ origin,
  /** @type {'read' | 'write'} */ job,
  /** @type {any} */ given,
) => {
  /**
   * @typedef {string | number | boolean | null | [number]} Packed
   * @typedef {{kind: string, names?: Packed[], values?: Packed[], bytes?: string}} PackedNode
   * @typedef {{name: string, keyPath: string | string[], unique: boolean, multiEntry: boolean}} Index
   * @typedef {{name: string, keyPath: string | string[] | null, autoIncrement: boolean, indexes: Index[]}} Schema
   * @typedef {{name: string, version: number, stores: {schema: Schema, records: Packed[][]}[]}} Database
   * @typedef {{origin: string, items: Packed[][], databases: Database[], nodes: PackedNode[]}} Stored
   */
  const builtIn = /** @type {any} */ (globalThis);
  /** How long another tab may keep a database from being upgraded. */
  const BLOCKED_MS = 2000;
  const fault = (/** @type {string} */ name) => new DOMException('', name);

  /** @param {IDBRequest} request @returns {Promise<any>} */
  const result = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
      request.addEventListener('blocked', () => setTimeout(reject, BLOCKED_MS, fault('Blocked')));
    });

  /** @param {ArrayBufferLike} buffer */
  function toBase64(buffer) {
    const bytes = new Uint8Array(buffer);
    let text = '';
    for (let at = 0; at < bytes.length; at += 8192) {
      text += String.fromCharCode(...bytes.subarray(at, at + 8192));
    }
    return btoa(text);
  }

  function fromBase64(base64 = '') {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return bytes.buffer;
  }

  /** @param {number} room How many bytes the state may have. */
  async function read(room) {
    /** The values that need a node, each with its place. @type {Map<unknown, number>} */
    const places = new Map();
    let hasLockedKey = false;

    /** @param {number} bytes */
    function spend(bytes) {
      if ((room -= bytes) < 0) throw fault('TooLarge');
    }

    /** @param {any} value @returns {Packed} */
    function pack(value) {
      const isText = typeof value === 'string';
      spend(2 + (isText ? value.length : 0));
      if (isText && /** @type {any} */ (value).isWellFormed()) return value;
      if (value === null || typeof value === 'boolean') return value;
      if (Number.isSafeInteger(value) && !Object.is(value, -0)) return value;
      // A map takes -0 for 0, which is never in this one.
      if (!places.has(value)) places.set(value, places.size);
      return [/** @type {number} */ (places.get(value))];
    }

    /** @param {any} value @returns {Promise<PackedNode>} */
    async function describe(value) {
      const kind = Object.prototype.toString.call(value).slice(8, -1);
      const holding = (/** @type {unknown[]} */ values) => ({ kind, values: values.map(pack) });
      if (typeof value === 'string') {
        const units = Uint16Array.from(value.split(''), (unit) => unit.charCodeAt(0));
        return { kind: 'string', bytes: toBase64(units.buffer) };
      }
      if (typeof value !== 'object') {
        return { kind: typeof value, values: [value === 0 ? '-0' : String(value)] };
      }
      if (ArrayBuffer.isView(value)) {
        const length = /** @type {any} */ (value).length ?? value.byteLength;
        return holding([value.buffer, value.byteOffset, length]);
      }
      switch (kind) {
        case 'Object':
        case 'Array': {
          const names = Object.keys(value);
          if (kind === 'Array') names.push('length');
          return { ...holding(names.map((name) => value[name])), names: names.map(pack) };
        }
        case 'Map':
          return holding([...value].flat());
        case 'Set':
          return holding([...value]);
        case 'Date':
        case 'String':
        case 'Number':
        case 'Boolean':
        case 'BigInt':
          return holding([value.valueOf()]);
        case 'RegExp':
          return holding([value.source, value.flags]);
        case 'Error':
        case 'DOMException':
          return holding([value.message, value.name, value.stack]);
        case 'ArrayBuffer':
          spend(value.byteLength);
          return { kind, bytes: toBase64(value) };
        case 'Blob':
        case 'File':
          if (value.size > room) throw fault('TooLarge');
          return holding([await value.arrayBuffer(), value.type, value.name, value.lastModified]);
        case 'ImageData':
          return holding([value.data, value.width, value.height]);
        case 'CryptoKey':
          if (value.extractable) {
            const key = await crypto.subtle.exportKey('jwk', value);
            const { name, hash, namedCurve } = value.algorithm;
            return holding([JSON.stringify([key, { name, hash, namedCurve }, value.usages])]);
          }
          hasLockedKey = true;
      }
      // What belongs to this browser alone, such as a file's handle.
      return { kind: 'undefined' };
    }

    /** @param {IDBObjectStore} store */
    async function readStore(store) {
      const { name, keyPath, autoIncrement } = store;
      const indexes = [...store.indexNames].map((name) => {
        const { keyPath, unique, multiEntry } = store.index(name);
        return { name, keyPath, unique, multiEntry };
      });
      // In batches, so that a large cache is refused without being loaded.
      const records = [];
      for (let range = null; ;) {
        const batch = [store.getAllKeys(range, 256), store.getAll(range, 256)];
        const [keys, values] = await Promise.all(batch.map(result));
        for (const [at, key] of keys.entries()) {
          records.push([keyPath === null ? pack(key) : null, pack(values[at])]);
        }
        if (keys.length < 256)
          return { schema: { name, keyPath, autoIncrement, indexes }, records };
        if (records.length * 16 > room) throw fault('TooLarge');
        range = IDBKeyRange.lowerBound(keys.at(-1), true);
      }
    }

    const items = [];
    for (let at = 0; at < localStorage.length; at++) {
      const key = /** @type {string} */ (localStorage.key(at));
      items.push([key, localStorage.getItem(key)]);
    }
    /** @type {Stored} */
    const storage = {
      origin,
      items: items.sort().map((item) => item.map(pack)),
      databases: [],
      nodes: [],
    };
    for (const { name = '' } of await indexedDB.databases()) {
      /** @type {IDBDatabase} */
      const database = await result(indexedDB.open(name));
      try {
        const names = [...database.objectStoreNames];
        const all = names.length ? database.transaction(names) : undefined;
        const stores = all ? names.map((name) => readStore(all.objectStore(name))) : [];
        storage.databases.push({
          name,
          version: database.version,
          stores: await Promise.all(stores),
        });
      } finally {
        database.close();
      }
    }
    // The map grows meanwhile, by the parts of each value.
    for (const value of places.keys()) storage.nodes.push(await describe(value));
    const isEmpty = !storage.items.length && !storage.databases.length;
    return { storage: isEmpty ? null : storage, hasLockedKey };
  }

  /** Gives the function that turns a packed value back. @param {PackedNode[]} nodes */
  async function unpacker(nodes) {
    /** @type {Map<number, any>} */
    const made = new Map();

    /** @param {Packed} packed @returns {any} */
    function unpack(packed) {
      if (!Array.isArray(packed)) return packed;
      const [place] = packed;
      if (!made.has(place)) made.set(place, make(nodes[place]));
      return made.get(place);
    }

    /** A collection is made empty, as its parts may lead back to it. @param {PackedNode} node */
    function make({ kind, values = [], bytes }) {
      if (['Object', 'Array', 'Map', 'Set'].includes(kind)) return new builtIn[kind]();
      const [first, second, third, fourth] = values.map(unpack);
      switch (kind) {
        case 'undefined':
          return undefined;
        case 'number':
          return Number(first);
        case 'bigint':
          return BigInt(first);
        case 'string':
          return Array.from(new Uint16Array(fromBase64(bytes)), (unit) =>
            String.fromCharCode(unit),
          ).join('');
        case 'String':
        case 'Number':
        case 'Boolean':
        case 'BigInt':
          return Object(first);
        case 'Date':
          return new Date(first);
        case 'RegExp':
          return new RegExp(first, second);
        case 'Error':
          return Object.assign(new (builtIn[second] ?? Error)(first), { stack: third });
        case 'DOMException':
          return new DOMException(first, second);
        case 'ArrayBuffer':
          return fromBase64(bytes);
        case 'Blob':
          return new Blob([first], { type: second });
        case 'File':
          return new File([first], third, { type: second, lastModified: fourth });
        case 'ImageData':
          return first.length ? new ImageData(first, second, third) : undefined;
        default:
          // A view. Its buffer is empty if that held a secret.
          return first.byteLength
            ? new builtIn[kind](first, second, third)
            : new builtIn[kind](first);
      }
    }

    for (const [place, { kind, values = [] }] of nodes.entries()) {
      if (kind !== 'CryptoKey') continue;
      const [key, algorithm, usages] = JSON.parse(String(values[0]));
      made.set(place, await crypto.subtle.importKey('jwk', key, algorithm, true, usages));
    }
    for (const [place, { kind, names = [], values = [] }] of nodes.entries()) {
      const [whole, parts] = [unpack([place]), values.map(unpack)];
      for (const [at, name] of names.map(unpack).entries()) {
        const open = { writable: true, enumerable: true, configurable: true };
        if (kind === 'Array' && name === 'length') whole.length = parts[at] ?? whole.length;
        else Object.defineProperty(whole, name, { value: parts[at], ...open });
      }
      for (const [at, part] of parts.entries()) {
        if (kind === 'Set') whole.add(part);
        if (kind === 'Map' && at % 2) whole.set(parts[at - 1], part);
      }
    }
    return unpack;
  }

  /** Opens a database that has the saved schema. @param {Database} saved @returns {Promise<IDBDatabase>} */
  async function openAs(saved, /** @type {IDBDatabaseInfo[]} */ present) {
    const version = present.find(({ name }) => name === saved.name)?.version ?? 0;
    if (version >= saved.version) {
      const database = await result(indexedDB.open(saved.name));
      if (saved.stores.every(({ schema }) => database.objectStoreNames.contains(schema.name)))
        return database;
      database.close();
    }
    if (version) await result(indexedDB.deleteDatabase(saved.name));
    const opening = indexedDB.open(saved.name, saved.version);
    opening.onupgradeneeded = () => {
      for (const { schema } of saved.stores) {
        const store = opening.result.createObjectStore(schema.name, schema);
        for (const index of schema.indexes) store.createIndex(index.name, index.keyPath, index);
      }
    };
    return result(opening);
  }

  /**
   * Resolves once the browser has the items. They reach it one by one, and a page in another process
   * would start with only some. The browser then tells the origin's other documents of each change.
   * @param {string[][]} items
   */
  async function writeItems(items) {
    const changed = items.filter(([key, value]) => localStorage.getItem(key) !== value);
    if (!changed.length) return;
    const [lastKey] = changed[changed.length - 1];
    // The frame writes, as it could not listen where scripts are turned off.
    const frame = document.documentElement.appendChild(document.createElement('iframe'));
    const writer = /** @type {Window} */ (frame.contentWindow).localStorage;
    for (const [key, value] of changed) writer.setItem(key, value);
    await new Promise((resolve) => (self.onstorage = ({ key }) => key === lastKey && resolve(0)));
  }

  /** @param {Stored} storage */
  async function write({ items, databases, nodes }) {
    const unpack = await unpacker(nodes);
    const present = databases.length ? await indexedDB.databases() : [];

    /** @param {Database} saved */
    async function writeDatabase(saved) {
      const database = await openAs(saved, present);
      try {
        if (!saved.stores.length) return;
        const all = database.transaction(
          saved.stores.map(({ schema }) => schema.name),
          'readwrite',
        );
        for (const { schema, records } of saved.stores) {
          const store = all.objectStore(schema.name);
          store.clear();
          for (const [key, value] of records) store.put(unpack(value), unpack(key) ?? undefined);
        }
        await new Promise((resolve, reject) => {
          all.oncomplete = resolve;
          all.onabort = () => reject(all.error);
        });
      } finally {
        database.close();
      }
    }
    const unpacked = items.map((item) => item.map(unpack));
    await Promise.all([writeItems(unpacked), ...databases.map(writeDatabase)]);
    return {};
  }

  try {
    if (self.origin !== origin) throw fault('OtherOrigin');
    return JSON.stringify(await { read, write }[job](given));
  } catch (error) {
    return JSON.stringify({ error: /** @type {Error} */ (error)?.name ?? 'Error' });
  }
};
