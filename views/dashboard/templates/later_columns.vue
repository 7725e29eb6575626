<template>
  <div class="card later-columns">
    <h2>{{ name }} <small>{{ shape }}</small></h2>
    <div class="task">
      <div class="together">
        <label v-for="[what, title, unset] in shown" :key="what" class="wide">
          {{ title }}
          <select
            :id="`later-${what}`"
            :value="menus[what].chosen === null ? '' : menus[what].chosen"
            @change="choose({ what, place: $event.target.value === '' ? null : Number($event.target.value) })"
          >
            <option value="" :selected="menus[what].chosen === null">{{ unset }}</option>
            <option v-for="(option, place) in menus[what].options" :key="option + place" :value="place" :selected="place === menus[what].chosen">{{ option }}</option>
          </select>
        </label>
      </div>
    </div>
  </div>
</template>

<script>
module.exports = {
  computed: {
    shown() {
      return [
        ["id", "ID in both tables", "None: other people"],
        ["outcomes", "Later outcomes", "Not known yet"],
        this.menus.feature.options.length && ["verified", "Verified values", "No verified sample"],
        this.menus.verified.chosen !== null && ["feature", "… of the input", "Choose…"],
      ].filter(Boolean);
    },
  },
};
</script>
