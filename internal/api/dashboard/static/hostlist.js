// Reads host lists such as gpu[01-04],nas without expanding them.

const brackets = /\[([\d,-]+)\]/g;
const items = (list) => list.match(/(?:\[[^\]]*\]|[^,])+/g) ?? [];

export const firstHost = (list) => (items(list)[0] ?? "").replace(brackets, (_, ranges) => ranges.split(/[,-]/)[0]);

function inRanges(ranges, digits) {
  return ranges.split(",").some((range) => {
    const [low, high = low] = range.split("-");
    return +digits >= +low && +digits <= +high && digits === String(+digits).padStart(low.length, "0");
  });
}

// The parts are text, ranges, text and so on. Each length of number is tried, as the text after it may be digits.
function matches([text, ranges, ...rest], name) {
  if (ranges === undefined) return name === text;
  if (!name.startsWith(text)) return false;
  for (let end = text.length + 1; /\d/.test(name.charAt(end - 1)); end++) {
    if (inRanges(ranges, name.slice(text.length, end)) && matches(rest, name.slice(end))) return true;
  }
  return false;
}

// Returns a test of whether a name is in the list.
export function memberOf(list) {
  const patterns = items(list).map((item) => item.trim().split(brackets));
  return (name) => patterns.some((parts) => matches(parts, name));
}
