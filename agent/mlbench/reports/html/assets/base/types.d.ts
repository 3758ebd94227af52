// The page's data, as data.py, details.py and tensors.py write it.
// NaN and the infinities arrive as text, so a number from the data may need `Number`.

/** A line, and the positions of the cases of which it is true. */
type Remark = [message: string, members: number[]];

interface Run {
  name: string;
  status: string;
  headline: string;
  note: string;
  started: string;
  duration_s: number;
  commit: string;
  mlbench_version: string;
  shard: string | null;
  words: Record<string, string>;
  tagKeys: string;
  groups: Record<string, string>;
  devices: string[];
  models: string[];
  noDevice: number | null;
  cases: [id: string, outcome: string, column: number, seconds: number, tag: string][];
  rows: [label: string | null, members: number[]][];
  causes: [...Remark, group: string, since: string | null, shared: string][];
  shared: string;
  quarantines: string[];
  flags: Remark[];
  skips: Remark[];
  noBaseline: Remark[];
  warnings: Remark[];
  mostRemarks: number;
  trend: { runs: [started: string, commit: string][]; own: number };
}

interface Case {
  id: string;
  index: number;
  outcome: string;
  column: number;
  seconds: number;
  tag: string;
  device: string;
  model: string;
  cause?: string;
}

interface Cause {
  index: number;
  message: string;
  members: number[];
  group: string;
  since: string | null;
  shared: string;
}

interface Metric {
  name: string;
  unit?: string;
  better?: "higher";
  value: number;
  samples: number[];
  status?: string;
  message?: string;
  max?: number;
  min?: number;
  percentile?: number;
  exact?: boolean;
  no_baseline?: string;
  said?: string;
  interval?: string;
  baseline?: string;
  trend?: [device: string, points: [run: number, value: number][]][];
  steps?: [commit: string, ratio: number][];
  change?: {
    against: "baseline" | "paired";
    verdict: string;
    ratio: number;
    low?: number;
    high?: number;
    base_value: number;
    base_samples: number[];
    base_device?: string;
    other_handset?: boolean;
    max_regression?: number;
    operators?: object[];
  };
}

interface Criterion {
  option: string;
  value: number;
  limit: number | null;
  passed: boolean;
}

/** A compared tensor, or a replayed operator under the name of its output. */
interface Tensor {
  index: number;
  key: string;
  name: string;
  /** The operator's name in a replay, and else the tensor's. */
  title: string;
  state: string;
  word: string;
  criteria: Criterion[];
  operator?: string;
  dtype?: string;
  shape?: number[];
  file?: string;
  figures?: Record<string, number>;
  inputs?: string[];
  message?: string;
  bad?: number;
  wouldPass?: string;
  pattern?: string;
  region?: string[];
  precision?: string;
  sample?: string;
  reproducer?: string;
}

interface Column<Item> {
  title: string;
  cell: (item: Item) => unknown;
  /** The class of its cells. */
  kind?: string;
  /** It is left out where it would be empty. */
  optional?: boolean;
  sort?: (item: Item) => string | number;
}

/** Something in a plot that can be pointed at, tapped or reached with the arrow keys. */
interface Spot {
  x: number;
  y: number;
  text: string;
  tensor?: Tensor;
}
