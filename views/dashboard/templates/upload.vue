<template>
  <div class="upload">
    <div class="card preview">
      <h2>{{ draft.name }} <small>{{ draft.shape }}</small><button class="link" @click="choose({ what: 'afresh' })">Start afresh</button></h2>
      <div class="scroller">
        <table>
          <tr><th v-for="(name, column) in draft.header" :key="column">{{ name }}</th></tr>
          <tr v-for="(row, place) in draft.preview" :key="place">
            <td v-for="(cell, column) in row" :key="column">{{ cell }}</td>
          </tr>
        </table>
      </div>
      <p v-for="(note, place) in draft.notes" :key="place" class="muted">{{ note }}</p>
    </div>
    <div class="pair">
      <div v-for="card in cards" :key="card.key" :class="['card', card.key]">
        <h2>
          {{ card.title }} <small>{{ card.remark }}</small>
          <button v-if="card.key === 'rule' && draft.model.name" class="link" @click="choose({ what: 'no_model' })">Remove</button>
        </h2>
        <div class="together">
          <label v-for="[what, unset] in card.fields" :key="what" :class="['wide', what]">
            {{ draft.titles[what] }}
            <input
              v-if="what in draft.typed"
              :id="`upload-${what}`"
              :placeholder="unset"
              :value="typing && typing.what === what ? typing.value : what in draft.refused ? draft.refused[what].typed : draft.typed[what]"
              :aria-invalid="what in draft.refused"
              @input="typing = { what, value: $event.target.value }"
              @blur="submit"
              @keydown.enter="submit"
            />
            <select
              v-else
              :id="`upload-${what}`"
              :value="draft[what].chosen === null ? '' : draft[what].chosen"
              @change="choose({ what, place: $event.target.value === '' ? null : Number($event.target.value) })"
            >
              <option value="" :selected="draft[what].chosen === null" :disabled="unset === 'Choose…'">{{ unset }}</option>
              <option v-for="(name, place) in draft[what].options" :key="name + place" :value="place" :selected="place === draft[what].chosen">{{ name }}</option>
              <optgroup v-if="what === 'label' && draft.unfit.length" label="Cannot be the outcome" disabled>
                <option v-for="(text, place) in draft.unfit" :key="`unfit ${place}`" value="unfit">{{ text }}</option>
              </optgroup>
            </select>
          </label>
        </div>
        <div v-if="card.key === 'outcome' && draft.sides.length" class="together sides">
          <label v-for="([name, side], place) in draft.sides" :key="name + place" class="wide">
            {{ name }}
            <select :aria-label="`The outcome ${name}`" :value="side" @change="choose({ what: 'side', place, value: $event.target.value })">
              <option v-for="(title, key) in sides" :key="key" :value="key" :selected="key === side">{{ title }}</option>
            </select>
          </label>
        </div>
        <p v-for="(text, place) in card.notes" :key="place" class="muted near-miss">{{ text }}</p>
      </div>
    </div>
    <div v-if="draft.inputs.length || draft.checks.found.length" class="card checks">
      <h2>Checks of the inputs</h2>
      <div v-for="(each, place) in draft.checks.found" :key="place" :class="['concern', { grave: each.grave }]">
        <b>{{ each.title }}</b>
        <p>{{ each.text }}</p>
        <div v-if="each.actions.length" class="together">
          <button v-for="[title, request] in each.actions" :key="title" class="button" @click="$event.detail < 2 && choose(request)">{{ title }}</button>
        </div>
      </div>
      <p v-if="!draft.checks.found.length">No leak, computed column or small group was found.</p>
      <p v-for="(note, place) in draft.checks.notes" :key="`note ${place}`" class="muted near-miss">{{ note }}</p>
    </div>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ typing: null, sides: { "": "Undecided", favorable: "Good", unfavorable: "Bad" } }),
  computed: {
    cards() {
      const { sides, near_misses, model, favorable, favorable_class, outcome, amount } = this.draft;
      const per = amount.chosen === null ? "loan" : "unit lent, such as 10% and 60%";
      const unknown = "A row that is blank or undecided stays, as an applicant whose outcome is unknown.";
      return [
        {
          key: "predicted",
          title: "What is being predicted?",
          fields: [
            ["label", "Choose…"],
            !sides.length && favorable.options.length && ["favorable", "Choose…"],
            outcome.options.length && ["outcome", "From the model"],
            ["group", "No groups"],
            ["sample_weight", "Each row counts once"],
            ["missing_values", "such as: Exempt, n.k."],
          ].filter(Boolean),
          notes: sides.length ? [`Mark at least one good and one bad outcome. ${unknown}`] : near_misses,
        },
        {
          key: "rule",
          title: "Who is accepted?",
          remark: model.name,
          fields: [
            model.cutoff && [model.cutoff, model.cutoff === "threshold" ? "needed" : ""],
            favorable_class.options.length && ["favorable_class", "The good outcome"],
            ["knockouts", "such as: dti > 45; income is blank"],
          ].filter(Boolean),
          notes: [`${model.about} ${model.cutoff === "cutoff" ? "The cutoff is a chance of the good outcome." : ""}`],
        },
        {
          key: "money",
          title: "What is at stake?",
          fields: [["amount", "All alike"], ["currency", "none"], ["tp_gain"], ["fp_loss"]],
          notes: [`The gain and the loss are per ${per}.`],
        },
      ];
    },
  },
  methods: {
    submit() {
      if (this.typing) this.choose(this.typing);
      this.typing = null;
    },
  },
};
</script>
