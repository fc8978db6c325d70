// The data that page.go writes, and the shapes that the scripts pass around.

interface Page {
  curves: Curve[];
  points: Point[];
}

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
  gpus: number;
  file: string;
  invalid?: string[];
  warnings?: { code: string; message: string }[];
  simulated?: boolean;
  labels: Record<string, string>;
  work: Record<string, string>;
  figures: Record<string, number | undefined>;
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
  dashed: boolean;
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
  /** Written inside the picture, so that it stays in a cropped screenshot. */
  watermark?: string;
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
