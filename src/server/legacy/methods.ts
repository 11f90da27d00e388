/** The methods of A2A 0.3. Each translates its request, calls the service and translates the result. */

import { PROTOCOL_VERSION } from "../../protocol/card.ts";
import { invalidField, ProtocolError } from "../../protocol/errors.ts";
import { writeEvent, writeTask } from "../../protocol/legacy/events.ts";
import { readPushConfig, readSend, writePushConfig } from "../../protocol/legacy/requests.ts";
import {
  type Dialect,
  isLegacyVersion,
  LEGACY_VERSION,
  type LegacyMethod,
} from "../../protocol/legacy/version.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Metadata, TaskPushNotificationConfig } from "../../protocol/types.ts";
import type { Call } from "../call.ts";
import { EventStream, wireEvent } from "../event-stream.ts";
import type { Operation } from "../http/binding.ts";
import { a2aMethod } from "../methods.ts";
import type { Service } from "../service.ts";
import { withLegacyFields } from "./card.ts";
import { respell } from "./errors.ts";
import { LegacyStream } from "./stream.ts";

interface Request {
  service: Service;
  params: Metadata;
  call: Call;
  dialect: Dialect;
}

type Name = LegacyMethod | "ListTasks";

const METHODS: Readonly<Record<Name, (request: Request) => Promise<unknown>>> = {
  async SendMessage({ service, params, call, dialect }) {
    return writeEvent(
      await service.sendMessage(readSend(params, dialect, service.maxParts), call),
      dialect,
      true,
    );
  },

  async SendStreamingMessage({ service, params, call, dialect }) {
    const events = await service.sendStreamingMessage(
      readSend(params, dialect, service.maxParts),
      call,
    );
    return new LegacyStream(events, dialect);
  },

  async SubscribeToTask({ service, params, call, dialect }) {
    const events = await service.subscribeToTask(params, call).catch(async (error) => {
      if (!isUnsupported(error)) throw error;
      // The task ended while its caller was away, which in 0.3 is no error.
      return new EventStream([wireEvent({ task: await service.getTask(params, call) })]);
    });
    return new LegacyStream(events, dialect);
  },

  async GetTask({ service, params, call, dialect }) {
    return writeTask(await service.getTask(params, call), dialect);
  },

  async ListTasks({ service, params, call, dialect }) {
    // Its answer has no place for a token.
    const { tasks } = await service.listTasks(params, call, false);
    return tasks.map((task) => writeTask(task, dialect));
  },

  async CancelTask({ service, params, call, dialect }) {
    return writeTask(await service.cancelTask(params, call), dialect);
  },

  async CreateTaskPushNotificationConfig({ service, params, call, dialect }) {
    const config: Metadata = { ...readPushConfig(params), tenant: params.tenant };
    // As in the SDKs, setting a configuration with no id again replaces it.
    config.id ||= config.taskId;
    return writePushConfig(await service.createPushConfig(config, call), dialect);
  },

  async GetTaskPushNotificationConfig(request) {
    const { service, params, call, dialect } = request;
    const key = configKey(params);
    const config = key.id ? service.getPushConfig(key, call) : defaultConfig(request);
    return writePushConfig(await config, dialect);
  },

  async ListTaskPushNotificationConfigs({ service, params, call, dialect }) {
    const page = await service.listPushConfigs(configKey(params), call);
    const configs = page.configs.map((config) => writePushConfig(config, dialect));
    return dialect === "proto" ? { ...page, configs } : configs;
  },

  async DeleteTaskPushNotificationConfig({ service, params, call, dialect }) {
    await service.deletePushConfig(configKey(params), call);
    return dialect === "proto" ? {} : null;
  },

  async GetExtendedAgentCard({ service, params, call }) {
    try {
      return withLegacyFields(await service.getExtendedCard(params, call));
    } catch (error) {
      if (!isUnsupported(error)) throw error;
      throw new ProtocolError("EXTENDED_AGENT_CARD_NOT_CONFIGURED", error.message);
    }
  },
};

export function legacyMethod(name: Name, dialect: Dialect): Operation {
  return async (service, params, call) => {
    if (!isLegacyVersion(call.version)) {
      const problem = `This is a request of A2A ${LEGACY_VERSION}, and A2A-Version names another`;
      const hint = `Leave the header out, or send A2A-Version: ${LEGACY_VERSION}`;
      throw new ProtocolError("VERSION_NOT_SUPPORTED", problem, { hint });
    }
    if (!isRecord(params)) throw invalidField("params", "must be an object");

    const request = { service, params, call: { ...call, version: LEGACY_VERSION }, dialect };
    return METHODS[name](request).catch((error) => {
      throw error instanceof ProtocolError ? respell(error, name, dialect) : error;
    });
  };
}

/** A method of 1.0, which tells a caller that forgot the header what to send. */
export function currentMethod(name: string): Operation {
  const method = a2aMethod(name);
  return (service, params, call) => {
    if (!isLegacyVersion(call.version)) return method(service, params, call);

    const source = call.version ? "its A2A-Version says" : "having no A2A-Version means";
    const problem = `The request is spelled as in A2A ${PROTOCOL_VERSION}, but ${source} ${LEGACY_VERSION}`;
    const hint = `Send the header A2A-Version: ${PROTOCOL_VERSION}`;
    throw new ProtocolError("VERSION_NOT_SUPPORTED", problem, { hint });
  };
}

function configKey(params: Metadata): Metadata {
  const id = params.pushNotificationConfigId ?? params.push_notification_config_id;
  return { ...params, taskId: params.id, id };
}

/** What a request that names no configuration means: the one set with no id, or else the first. */
async function defaultConfig(request: Request): Promise<TaskPushNotificationConfig> {
  const { service, params, call } = request;
  const { configs } = await service.listPushConfigs(configKey(params), call);
  const config = configs.find(({ id }) => id === params.id) ?? configs[0];
  if (config) return config;

  const taskId = `${params.id}`;
  throw new ProtocolError("TASK_NOT_FOUND", `Task ${taskId} has no push configuration`, { taskId });
}

function isUnsupported(error: unknown): error is ProtocolError {
  return error instanceof ProtocolError && error.code === "UNSUPPORTED_OPERATION";
}
