export { HandbackError, type ErrorCode } from './errors.js';
export { detectWalls, ensureHuman, raiseHand } from './handoff.js';
export { startProxy, type Proxy, type ProxyOptions } from './proxy.js';
export { blockedActions } from './rules.js';
export type { Page } from './session.js';
export { waitOutPauses } from './timeouts.js';
export { needHumanTool, runNeedHuman, type ToolResult } from './tool.js';
export type * from './types.js';
