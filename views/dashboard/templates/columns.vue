<template>
  <div v-show="inputs.length" class="upload">
    <div class="card inputs">
      <h2>
        What can people do to each column?
        <small>{{ guesses ? "An audit is provisional until the guesses are confirmed." : "Improving is assumed to change the outcome." }}</small>
        <button v-if="guesses" class="link" @click="choose({ what: 'confirm_all' })">Confirm {{ guesses > 2 ? `all ${guesses} guesses` : guesses > 1 ? "both guesses" : "the last guess" }}</button>
      </h2>
      <div class="scroller">
        <table>
          <tr class="muted"><th>Column</th><th>Change</th><th>Direction</th><th>Lowest</th><th>Highest</th><th>Why</th><th></th></tr>
          <tr v-for="(input, place) in inputs" :key="input.name + place">
            <th>{{ input.name }}</th>
            <td>
              <select
                :aria-label="`What people can do to ${input.name}`"
                :class="{ movable: !['none', 'formula', 'out'].includes(input.change) }"
                :value="input.change"
                @change="choose({ what: 'change', place, value: $event.target.value })"
              >
                <option v-for="[key, title] in input.options" :key="key" :value="key" :selected="key === input.change">{{ title }}</option>
              </select>
            </td>
            <template v-if="input.limits">
              <td>
                <select
                  class="direction"
                  :aria-label="`Direction of ${input.name}`"
                  :value="input.limits.direction"
                  @change="choose({ what: 'direction', place, value: $event.target.value })"
                >
                  <option v-for="[key, title] in directions" :key="key" :value="key" :selected="key === input.limits.direction">{{ title }}</option>
                </select>
              </td>
              <td v-for="(title, what) in { min: 'Lowest', max: 'Highest' }" :key="what">
                <input
                  inputmode="decimal"
                  placeholder="no limit"
                  :aria-label="`${title} value of ${input.name}`"
                  :value="text(what, place, input.limits)"
                  :aria-invalid="`${what} ${place}` in refused"
                  @input="typing = { what, place, value: $event.target.value }"
                  @blur="submit"
                  @keydown.enter="submit"
                />
              </td>
            </template>
            <td v-else colspan="3"></td>
            <td class="muted why"><b v-if="input.standing === 'doubtful'" class="tag">Doubtful</b> {{ input.reason }}</td>
            <td>
              <span v-if="input.standing === 'confirmed'" class="muted" title="Confirmed">✓</span>
              <button v-else-if="input.standing" class="link" :aria-label="`Confirm ${input.name}`" @click="choose({ what: 'confirm', place })">Confirm</button>
            </td>
          </tr>
          <tr v-for="([name, reason], place) in left_out" :key="`out ${place}`">
            <th>{{ name }}</th>
            <td class="muted" colspan="4">Not an input</td>
            <td class="muted why" colspan="2">{{ reason }}</td>
          </tr>
        </table>
      </div>
    </div>
    <div v-if="inputs.some((each) => each.checks || each.blank)" class="card inputs verified">
      <h2>What do you verify? <small>People know the rates, and whoever is caught is rejected.</small></h2>
      <div class="scroller">
        <table>
          <tr class="muted"><th>Column</th><th v-for="title in checks" :key="title">{{ title }}</th><th class="why">{{ inputs.some((each) => each.blank) ? "Blanks" : "" }}</th></tr>
          <template v-for="(input, place) in inputs">
            <tr v-if="input.checks || input.blank" :key="input.name + place">
              <th>{{ input.name }}</th>
              <td v-for="(title, what) in checks" :key="what">
                <input
                  v-if="input.checks"
                  inputmode="decimal"
                  :aria-label="`${title} for ${input.name}`"
                  :value="text(what, place, input.checks)"
                  :aria-invalid="`${what} ${place}` in refused"
                  @input="typing = { what, place, value: $event.target.value }"
                  @blur="submit"
                  @keydown.enter="submit"
                />
              </td>
              <td>
                <select v-if="input.blank" :aria-label="`Blanks in ${input.name}`" :value="input.blank" @change="choose({ what: 'blank', place, value: $event.target.value })">
                  <option v-for="[key, title] in blanks" :key="key" :value="key" :selected="key === input.blank">{{ title }}</option>
                </select>
              </td>
            </tr>
          </template>
        </table>
      </div>
    </div>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ typing: null, checks: { check_rate: "Share checked, 0 to 1", catch_rate: "Catch rate, 0 to 1", check_cost: "Price of a check" } }),
  methods: {
    text(what, place, values) {
      const { typing } = this, refusal = this.refused[`${what} ${place}`];
      return typing && typing.what === what && typing.place === place ? typing.value : refusal ? refusal.typed : values[what];
    },
    submit() {
      if (this.typing) this.choose(this.typing);
      this.typing = null;
    },
  },
};
</script>
