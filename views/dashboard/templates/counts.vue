<template>
  <div class="card counts">
    <h2>Round {{ counts.round }} <small>before → after people adapt</small></h2>
    <div class="confusion">
      <span></span><b>Qualified</b><b>Not qualified</b>
      <template v-for="(each, place) in counts.confusion">
        <b v-if="place % 2 === 0" :key="place" class="side">{{ place ? "Rejected" : "Accepted" }}</b>
        <div :key="each.metric" :class="['figure', place % 3 ? 'wrong' : 'right']" :data-metric="each.metric">
          <small>{{ each.title }}</small>
          <span><span class="before">{{ each.before }}</span> → <strong>{{ each.value }}</strong></span>
          <em v-if="each.pinned" class="pinned">{{ each.pinned }}</em>
        </div>
      </template>
    </div>
    <div v-for="each in counts.headlines" :key="each.metric" class="figure total" :data-metric="each.metric">
      <span class="name">{{ each.title }}</span>
      <span>
        <template v-if="each.before"><span class="before">{{ each.before }}</span> → </template>
        <strong>{{ each.value }}</strong>
      </span>
      <em v-if="each.pinned" class="pinned">{{ each.pinned }}</em>
    </div>
    <p v-if="counts.pinned" class="pinned-round">{{ counts.pinned }}</p>
  </div>
</template>
