// What the dashboard reads of the API. /openapi.json has all of it.

type JobState = "queued" | "running" | "done" | "failed" | "cancelled";

interface Fault {
  code: string;
  detail: string;
}

interface Partition {
  state: string;
  since_ms: number;
  attempts: number;
  synth_node: string | null;
  node: string | null;
  device: number | null;
  timings: Record<string, number>;
  kernel_phases: Record<string, number>;
  last_error?: Fault;
}

interface Job {
  id: string;
  state: JobState;
  kind: string;
  circuit: string;
  priority: string;
  tenant: string;
  /** As text, since they may pass 2^53. */
  miner_id: string | null;
  sector_number: string | null;
  label: string | null;
  created_at_ms: number;
  ended_at_ms: number | null;
  deadline_ms?: number;
  due_ms?: number;
  eta_ms?: number;
  late: boolean;
  at_risk: boolean;
  error?: Fault;
  waiting_for?: string;
  partitions: Partition[];
}

interface JobPage {
  jobs: Job[];
  next: string | null;
}

interface Minute {
  from_ms: number;
  done: number;
  stopped: number;
}

interface Overview {
  version: string;
  now_ms: number;
  jobs: Record<JobState, number>;
  partitions: Record<string, number>;
  throughput: Minute[];
  bottleneck: { stage: string; advice: string } | null;
}

interface Risk {
  job: Job;
  why: string;
  remedy: string;
}

interface Post extends Pick<Job, "id" | "tenant" | "miner_id" | "kind" | "state" | "created_at_ms" | "late"> {
  margin_ms: number | null;
}

interface Refusal extends Fault {
  at_ms: number;
  tenant: string;
}

interface Outlook {
  now_ms: number;
  unfinished: number;
  at_risk: number;
  risks: Risk[];
  backlog_ends_ms: number | null;
  spare_share: number | null;
  posts: Post[];
  refusals: Refusal[];
}

interface Circuit {
  name: string;
  usual: Record<string, number>;
}

interface Caller {
  role: "admin" | "submit" | "read";
  tenant: string | null;
}

interface Token extends Caller {
  id: string;
  created_at_ms: number;
  revoked: boolean;
}

interface Tenant {
  name: string;
  weight: number;
  max_jobs: number | null;
  counted_jobs: number;
}

interface UsageRow extends Pick<Job, "tenant" | "miner_id" | "kind"> {
  done: number;
  failed: number;
  gpu_seconds: number;
}

interface Device {
  ordinal: number;
  name: string;
  total_memory: number;
  free_memory: number;
  workers: number;
  busy_share: number;
  loaded: { circuit: string; bytes: number; streamed: boolean; derived: boolean }[];
  set_aside: string | null;
}

interface ClusterNode {
  name: string;
  role: "synth" | "gpu";
  version: string;
  state: "working" | "draining" | "drained" | "gone";
  last_seen_ms: number;
  problems: string[];
  advice: string[];
  partitions: number;
  memory: number | null;
  host_memory: number;
  circuits: string[];
  devices: Device[];
}

interface Turn {
  worker: number;
  express: boolean;
  job: string;
  partition: number;
  asked_at_ms: number;
  acquired_at_ms: number;
  released_at_ms: number | null;
}

interface Turns {
  node: string;
  device: number;
  turns: Turn[];
  reported_at_ms: number | null;
}

/** An element as it should be. See dom.js. */
interface Sketch {
  tag: string;
  attributes: Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
  children: (Sketch | string)[];
}

type Content = Sketch | string | number | false | null | undefined | Content[];

/** Fetches what a page shows, and returns what draws it. */
type Page = (path: string[], query: URLSearchParams) => Promise<() => Content>;
