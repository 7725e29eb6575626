<template>
  <div class="card proceed">
    <p :class="obstacle ? 'obstacle' : 'muted'" role="status">{{ obstacle || "Ready. Every tab now uses these choices." }}</p>
    <!-- Never disabled: the click that leaves a box comes before the server has read that box. -->
    <div class="together">
      <button class="button" @click="proceed({ tab: 'Simulate' })">Simulate this table</button>
      <button :class="['button', { 'primary-action': !obstacle }]" @click="proceed({ tab: 'Exposure' })">Show the exposure</button>
    </div>
  </div>
</template>
