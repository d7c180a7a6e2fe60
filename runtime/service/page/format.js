const UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']];

export const unitFor = (nanos) => UNITS.find(([size]) => nanos >= size * 0.9995) ?? UNITS.at(-1);

export function duration(nanos) {
  const [size, unit] = unitFor(nanos);
  const value = nanos / size;
  return `${value.toFixed(size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

export const count = new Intl.NumberFormat('en').format;
export const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;
export const plural = (number, noun, format = count) => `${format(number)} ${noun}${number === 1 ? '' : 's'}`;
export const exact = new Intl.NumberFormat('en', { maximumSignificantDigits: 15 }).format;
export const place = (file, line) => line ? `${file}:${line}` : file;

export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(number || 1) / 10));
  return `${(number / 1024 ** power).toFixed(power ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}
