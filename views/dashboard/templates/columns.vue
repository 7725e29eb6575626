<template>
  <div v-show="inputs.length" class="card inputs">
    <h2>What can people do to each column? <small>These are guesses. Improving is assumed to change the outcome.</small></h2>
    <div class="scroller">
      <table>
        <tr class="muted"><th>Column</th><th>Change</th><th>Direction</th><th>Lowest</th><th>Highest</th><th>Why</th></tr>
        <tr v-for="(input, place) in inputs" :key="input.name + place">
          <th>{{ input.name }}</th>
          <td>
            <select
              :aria-label="`What people can do to ${input.name}`"
              :class="{ movable: !['none', 'out'].includes(input.change) }"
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
                :value="typing && typing.what === what && typing.place === place ? typing.value : input.limits[what]"
                @input="typing = { what, place, value: $event.target.value }"
                @blur="submit"
                @keydown.enter="submit"
              />
            </td>
          </template>
          <td v-else colspan="3"></td>
          <td class="muted">{{ input.reason }}</td>
        </tr>
        <tr v-for="([name, reason], place) in left_out" :key="`out ${place}`">
          <th>{{ name }}</th>
          <td class="muted" colspan="4">Not an input</td>
          <td class="muted">{{ reason }}</td>
        </tr>
      </table>
    </div>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ typing: null }),
  methods: {
    submit() {
      if (this.typing) this.choose(this.typing);
      this.typing = null;
    },
  },
};
</script>
