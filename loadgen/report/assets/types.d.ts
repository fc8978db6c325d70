// The data that page.go writes, and the shapes that the scripts pass around.

interface Page {
  curves: Curve[];
  points: Point[];
  comparison?: Comparison;
}

/** The JSON of `loadgen compare`. */
interface Comparison {
  passed: boolean;
  summary: string;
  points: ComparedPoint[];
  diagnosis: Diagnosis[] | null;
  changed_labels: { name: string; old: string; new: string }[] | null;
  invalid: unknown[];
  missing: string[];
  added: string[];
  notes: string[];
}

interface ComparedPoint {
  name: string;
  changes: { figure: string; old: number; new: number; change: number; low: number; high: number; basis: string; verdict: string }[] | null;
  accept_length?: { old?: number; new?: number };
  shortfalls?: string[];
  groups?: ComparedPoint[];
}

interface Diagnosis {
  cause: string;
  evidence: string;
  advice: string;
}

interface Clause {
  clause: string;
  figure: string;
  limit: number;
  value: number | null;
  held: boolean;
  class?: string;
}

type Figures = Record<string, number | undefined>;
type Shown = [title: string, figure: string, format?: (value: number) => string];

interface Curve {
  name: string;
  family: string;
  workload: string;
}

type Columns = Record<string, (number | null)[] | undefined>;

interface Point {
  curve: number;
  pace: string;
  concurrency: number;
  rate: number;
  gpus: number;
  file: string;
  invalid?: string[];
  warnings?: { code: string; message: string }[];
  simulated?: boolean;
  labels: Record<string, string>;
  work: Record<string, string>;
  best?: boolean;
  verdict?: "meets" | "misses";
  clauses?: Clause[];
  diagnosis?: Diagnosis[];
  errors?: Record<string, { count: number; example: string }>;
  stages?: { name: string; duration_ns: number }[];
  groups?: { kind: string; name: string; figures: Figures }[];
  figures: Figures;
  traces: Record<string, XY[] | undefined>;
  percentiles: Record<string, XY[] | undefined>;
  timeline: Columns;
  server: Columns;
}

type XY = [x: number, y: number];
type Fact = [name: string, value: string];

/** How a curve is drawn, and the legend entry that it is under. */
interface Look {
  key: string;
  color: string;
  shape: number;
  dash: string;
}

/** What the reader has chosen to see. */
interface View {
  points: Point[];
  looks: Map<number, Look>;
  nameOf(point: Point): string;
  selected?: Point;
  select(point: Point): void;
}

interface Axis {
  title: string;
  /** Logarithmic, with ticks at the powers of this base. */
  log?: 2 | 10;
  /** A linear axis starts at zero unless it is fitted. */
  fitted?: boolean;
  /** It reaches at least this far, so that several charts line up. */
  upTo?: number;
}

interface Scale {
  place(value: number): number;
  ticks: number[];
}

interface Mark {
  at: XY;
  /** A bare mark is not drawn, but answers to the pointer. */
  kind: "plain" | "simulated" | "invalid" | "bare";
  note?: string;
  ringed?: boolean;
  describe(): Node[];
  pick?(): void;
}

interface Series {
  look: Look;
  line: XY[];
  marks: Mark[];
}

interface Chart {
  x: Axis;
  y: Axis;
  series: Series[];
  frontiers?: XY[][];
  /** Lines across the chart, at values of y and of x. */
  limits?: Guide[];
  stages?: Guide[];
  /** Written inside the picture, so that it stays in a cropped screenshot. */
  watermark?: string;
}

interface Guide {
  at: number;
  label: string;
}

interface Panel {
  caption: (Node | string)[];
  chart: Chart;
}

interface Placed {
  mark: Mark;
  x: number;
  y: number;
}

interface Column {
  title: string;
  value(point: Point): number | string | undefined;
  /** What to show, if not the value as a number. */
  cell?(point: Point): (Node | string)[];
}
