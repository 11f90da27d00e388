import { type ReactNode, useId } from "react";
import type { Field } from "./schema.ts";
import { TextArea } from "./text-area.tsx";

export function choiceLabel(choice: unknown): string {
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return typeof choice === "string" ? choice : JSON.stringify(choice);
}

function numberOr(value: unknown): number | undefined {
  return typeof value === "number" ? value : undefined;
}

interface Props {
  field: Field;
  /** Inside an optional group, which may be left wholly empty. The agent checks the rest. */
  isLenient?: boolean;
}

export function SchemaField({ field, isLenient }: Props): ReactNode {
  const id = useId();
  const { name, kind, schema, choices } = field;
  const mayBeBlank = !field.isRequired || field.isNullable;
  const required = !mayBeBlank && !isLenient;
  const label = (
    <>
      {field.label} {mayBeBlank && <small>optional</small>}
    </>
  );
  const help = typeof schema.description === "string" && (
    <small id={id}>{schema.description}</small>
  );

  if (kind === "group" || kind === "choices") {
    const chosen = Array.isArray(schema.default) ? schema.default : [];
    return (
      <fieldset>
        <legend>{label}</legend>
        {help}
        {field.members.map(([key, member]) => (
          <SchemaField key={key} field={member} isLenient={!required} />
        ))}
        {choices.map((choice, index) => (
          <label key={index} className="check">
            <input
              type="checkbox"
              name={name}
              value={index}
              defaultChecked={chosen.includes(choice)}
            />
            {choiceLabel(choice)}
          </label>
        ))}
      </fieldset>
    );
  }

  const control = {
    id: `${id}-control`,
    name,
    required,
    "aria-describedby": help ? id : undefined,
  };
  // An input drops line breaks, so it is only for what is known to be short.
  const isLine = schema.format !== undefined || Number(schema.maxLength) <= 200;
  const preset = schema.default === undefined ? "" : choiceLabel(schema.default);
  return (
    <div className="field">
      <label htmlFor={control.id}>{label}</label>
      {kind === "choice" && (
        <select {...control} defaultValue={choices.indexOf(schema.default)}>
          <option value="">Choose…</option>
          {choices.map((choice, index) => (
            <option key={index} value={index}>
              {choiceLabel(choice)}
            </option>
          ))}
        </select>
      )}
      {kind === "number" && (
        <input
          {...control}
          type="number"
          defaultValue={preset}
          step={schema.type === "integer" ? 1 : "any"}
          min={numberOr(schema.minimum)}
          max={numberOr(schema.maximum)}
        />
      )}
      {kind === "text" && !isLine && <TextArea {...control} defaultValue={preset} />}
      {kind === "text" && isLine && (
        <input
          {...control}
          type={schema.format === "date" ? "date" : "text"}
          defaultValue={preset}
        />
      )}
      {kind === "json" && (
        <TextArea
          {...control}
          className="mono"
          placeholder={schema.type === "array" ? 'JSON, such as ["a", "b"]' : "JSON"}
          defaultValue={JSON.stringify(schema.default)}
        />
      )}
      {help}
    </div>
  );
}
